"""Drawing rows from a population."""

import re
from typing import Annotated

from fastapi import APIRouter, Header, Response
from pydantic import BaseModel, Field

from truerisk.api import names, splicing
from truerisk.api.access import Authenticated
from truerisk.api.inputs import JsonBody
from truerisk.api.openapi import takes_json
from truerisk.api.problems import documented
from truerisk.core.sampling import SampleRequest
from truerisk.workers import errands

router = APIRouter(tags=["Populations and estimators"])


class DrawnSample(BaseModel):
    """Rows drawn from a population."""

    rows: list[dict[str, float | str]] = Field(description="Each row's features, and its response under `y`.")


@router.post(
    "/v1/samples",
    response_model=DrawnSample,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}} | documented(400, 413, 415),
    openapi_extra=takes_json(SampleRequest),
)
async def draw_sample(
    caller: Authenticated, body: JsonBody, accept: Annotated[str, Header(include_in_schema=False)] = ""
) -> Response:
    """The rows that a `risk` run with this population, `n` and seed trains on. `Accept: text/csv` gives CSV."""
    as_csv = _quality(accept, "text/csv") > _quality(accept, "application/json")
    async with names.resolved(caller, body) as definition:
        content = await caller.compute(errands.draw_sample, definition, caller.node.settings, as_csv)
    if as_csv:
        return Response(
            content, media_type="text/csv", headers={"Content-Disposition": 'attachment; filename="sample.csv"'}
        )
    return splicing.answer(content)


def _quality(accept: str, media_type: str) -> float:
    """How much an Accept header likes a type that it names."""
    for choice in accept.lower().replace(" ", "").split(","):
        name, _, parameters = choice.partition(";")
        if name == media_type:
            return float(given[1]) if (given := re.search(r"q=([01](\.[0-9]*)?)", parameters)) else 1
    return 0
