"""Comparing runs."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Response
from pydantic import Field

from truerisk.api import splicing
from truerisk.api.access import Authenticated
from truerisk.api.problems import documented
from truerisk.api.run_documents import Links, rendered_links
from truerisk.api.runs import finished_run
from truerisk.core.comparison import Comparison
from truerisk.core.errors import Refusal
from truerisk.reports.figures import figures_of
from truerisk.reports.figures.comparison import Compared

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


class LinkedComparison(Comparison):
    """Runs side by side. The first is the baseline."""

    links: Links = Field(description="Its report, its CSV and its figures.")


@router.get("/v1/comparison", response_model=LinkedComparison, responses=documented(404, 409))
async def compare_runs(caller: Authenticated, ids: ComparedIds) -> Response:
    """Rank runs, and give each one's difference from the first, with the paired standard error where there is one."""
    compared = Compared([await finished_run(caller, run_id) for run_id in ids])
    path, query = "/v1/comparison", "?" + urlencode([("run", run_id) for run_id in ids])
    links = {"self": path + query, **rendered_links(path, figures_of(compared), query)}
    return splicing.answer(splicing.spliced({**dict(compared.comparison), "links": links}))
