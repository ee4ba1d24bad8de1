"""An example request."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, Field


class Example(BaseModel):
    """A question that a course asks, with the request that answers it."""

    name: str = Field(description="The example's name.")
    description: str = Field(description="The question, and what to look for in the answer.")
    request: dict[str, Any] = Field(description="A body for `POST /v1/runs`.")


def example(name: str, description: str, /, **request: Any) -> Example:
    return Example(name=name, description=description, request=request)


def over(parameter: str, values: Iterable[float]) -> dict[str, Any]:
    """A request's `sweep`."""
    return {"parameter": parameter, "values": list(values)}
