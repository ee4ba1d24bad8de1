"""What the service offers: examples, methods and limits."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from truerisk.api.access import Authenticated
from truerisk.core.catalogue import EXAMPLES, Example
from truerisk.core.methods import Method, describe_methods
from truerisk.settings import Limits

router = APIRouter(prefix="/v1", tags=["Catalogue"])


class ExampleList(BaseModel):
    """Requests that are ready to post."""

    items: list[Example] = Field(description="Every example.")


class MethodList(BaseModel):
    """The kinds of estimator."""

    items: list[Method] = Field(description="Every kind.")


@router.get("/examples")
async def list_examples(caller: Authenticated) -> ExampleList:
    """Questions that a course asks, each with a `request` to post to `/v1/runs` as it is."""
    return ExampleList(items=list(EXAMPLES.values()))


@router.get("/methods")
async def list_methods(caller: Authenticated) -> MethodList:
    """Every kind of estimator, with its tasks, its parameters and its place among the others."""
    return MethodList(items=describe_methods())


@router.get("/limits")
async def get_limits(caller: Authenticated) -> Limits:
    """The limits in force on this service."""
    return caller.node.settings.limits
