"""Figures, CSV and report pages, of a run and of a comparison; and the front page."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response

from truerisk.api import renderings
from truerisk.api.access import Authenticated, Caller
from truerisk.api.comparison import ComparedIds
from truerisk.api.inputs import Paged
from truerisk.api.problems import documented
from truerisk.api.runs import RunId, succeeded
from truerisk.reports import pages
from truerisk.reports.chart import Chart
from truerisk.reports.figures import Format
from truerisk.reports.tables import TableName
from truerisk.store import search
from truerisk.store.runs import RunSummary
from truerisk.workers import rendering

router = APIRouter(tags=["Figures and reports"])

FigureName = Annotated[str, Path(description="The figure's name, such as `fit` or `risk_curve`.")]
FigureFormat = Annotated[Format, Path(description="An image, or the series that it is drawn from.")]

_PAGE_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": pages.CONTENT_SECURITY_POLICY,
    "Referrer-Policy": "same-origin",
}


def gives(*media_types: str, model: Any = None) -> dict[str, Any]:
    """The arguments of a route that answers with these types, and with 304 to a client that has the answer."""
    responses = documented(404, 409) | {
        200: {"content": {each: {} for each in media_types}},
        304: {"description": "What `If-None-Match` names is current"},
    }
    return {"responses": responses, **({"response_model": model} if model else {"response_class": Response})}


_FIGURE = gives("image/svg+xml", "image/png", model=Chart)


async def _one(caller: Authenticated, run_id: RunId) -> list[RunSummary]:
    return [await succeeded(caller, run_id)]


async def _several(caller: Authenticated, ids: ComparedIds) -> list[RunSummary]:
    return [await succeeded(caller, run_id) for run_id in ids]


OneRun = Annotated[list[RunSummary], Depends(_one)]
SeveralRuns = Annotated[list[RunSummary], Depends(_several)]


async def _csv(request: Request, caller: Caller, about: Sequence[RunSummary], table: TableName | None) -> Response:
    stem = "comparison" if len(about) > 1 else f"{table or 'result'}-{about[0].id[-8:]}"
    headers = {"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": f'attachment; filename="{stem}.csv"'}
    return await renderings.answer(request, caller, about, rendering.table, (table,), headers)


async def _report(request: Request, caller: Caller, about: Sequence[RunSummary]) -> Response:
    service = pages.Service(str(request.base_url).rstrip("/"), await request.state.gate.needs_keys())
    return await renderings.answer(request, caller, about, rendering.page, (service,), _PAGE_HEADERS)


@router.get("/v1/runs/{run_id}/figures/{name}.{format}", **_FIGURE)
async def get_figure(
    request: Request, caller: Authenticated, run: OneRun, name: FigureName, format: FigureFormat
) -> Response:
    """One of the figures in the run's `links.figures`."""
    return await renderings.figure(request, caller, run, name, format)


@router.get("/v1/runs/{run_id}/result.csv", **gives("text/csv"))
async def get_csv(
    request: Request,
    caller: Authenticated,
    run: OneRun,
    table: Annotated[
        TableName | None, Query(description="By default `metrics`; for one fit that has coefficients, those.")
    ] = None,
) -> Response:
    """One table of the result. With a sweep, it has the rows of every point."""
    return await _csv(request, caller, run, table)


@router.get("/v1/runs/{run_id}/report", **gives("text/html"))
async def get_report(request: Request, caller: Authenticated, run: OneRun) -> Response:
    """A page for people: the numbers, what they show, the figures, and the call that repeats the run."""
    return await _report(request, caller, run)


@router.get("/v1/comparison/figures/{name}.{format}", **_FIGURE)
async def get_comparison_figure(
    request: Request, caller: Authenticated, compared: SeveralRuns, name: FigureName, format: FigureFormat
) -> Response:
    """`risks`; for comparable runs `differences`; for sweeps of one parameter `risk_curve` and `difference_curve`."""
    return await renderings.figure(request, caller, compared, name, format)


@router.get("/v1/comparison/result.csv", **gives("text/csv"))
async def get_comparison_csv(request: Request, caller: Authenticated, compared: SeveralRuns) -> Response:
    """A row for each run, with its differences from the first."""
    return await _csv(request, caller, compared, None)


@router.get("/v1/comparison/report", **gives("text/html"))
async def get_comparison_report(request: Request, caller: Authenticated, compared: SeveralRuns) -> Response:
    """A page for people: the runs side by side, and whether they really differ."""
    return await _report(request, caller, compared)


@router.get("/", include_in_schema=False)
async def get_front_page(caller: Authenticated, paging: Paged) -> Response:
    found = await caller.read(search.page, search.RunFilter(), paging.limit + 1, paging.cursor)
    listed = [
        pages.ListedRun(
            run.id,
            run.name,
            run.analysis,
            run.estimator,
            run.status,
            run.created_at,
            run.error,
            json.loads(run.metrics or "{}"),
        )
        for run in found[: paging.limit]
    ]
    page = pages.home_page(listed, listed[-1].id if len(found) > paging.limit else None)
    return Response(page, headers=_PAGE_HEADERS | {"Cache-Control": "no-store"})
