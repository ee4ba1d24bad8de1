"""Comparing runs."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from truerisk.api import splicing
from truerisk.api.access import Authenticated
from truerisk.api.problems import documented
from truerisk.api.runs import finished_run
from truerisk.core.comparison import Comparison, compare
from truerisk.core.errors import Refusal

router = APIRouter(tags=["Runs"])


async def compared_ids(
    caller: Authenticated,
    run: Annotated[list[str], Query(description="A run's id, given two or more times. The first is the baseline.")],
) -> list[str]:
    most = caller.node.settings.max_compared_runs
    if not 2 <= len(run) <= most:
        raise Refusal("/run", f"a comparison takes 2 to {most} runs, as ?run=A&run=B, but {len(run)} were given")
    return run


ComparedIds = Annotated[list[str], Depends(compared_ids)]


@router.get("/v1/comparison", response_model=Comparison, responses=documented(404, 409))
async def compare_runs(caller: Authenticated, ids: ComparedIds) -> Response:
    """Rank runs, and give each one's difference from the first, with the paired standard error where there is one."""
    runs = [await finished_run(caller, run_id) for run_id in ids]
    return splicing.answer(compare(runs).model_dump_json())
