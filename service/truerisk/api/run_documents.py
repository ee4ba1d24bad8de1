"""A run as JSON. The models describe the answers in the OpenAPI document; the answers are spliced from stored text."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from truerisk.api.problems import ProblemDocument
from truerisk.api.splicing import spliced
from truerisk.core.analyses import RunResult
from truerisk.core.estimate import Estimate
from truerisk.store.runs import RunSummary, Status, StoredRun


class Progress(BaseModel):
    """How much of a run has been computed."""

    completed: int = Field(description="Blocks of work done.")
    total: int = Field(description="Blocks of work in all.")


class Links(BaseModel):
    """Paths on this service."""

    self: str = Field(description="The run, or the comparison.")
    cancel: str | None = Field(None, description="Where to post to cancel it, while it is unfinished.")
    report: str | None = Field(None, description="A page for people, once it has succeeded.")
    csv: str | None = Field(None, description="The result as a table, once it has succeeded.")
    figures: dict[str, str] = Field(description="Each figure's SVG, by name. `.png` and `.json` work too.")


class _Common(BaseModel):
    id: str = Field(description="The run's id.")
    status: Status = Field(description="`queued`, `running`, then `succeeded`, `failed` or `cancelled` for good.")
    analysis: str = Field(description="The request's `analysis`.")
    estimator: str | None = Field(description="The estimator's `kind`, if there is one.")
    name: str | None = Field(description="A name for people.")
    tags: dict[str, str] = Field(description="Labels to filter by.")
    progress: Progress = Field(description="How much has been computed.")
    error: ProblemDocument | None = Field(description="Why the run failed.")
    created_at: datetime = Field(description="When the run was posted.")
    finished_at: datetime | None = Field(description="When it ended.")
    expires_at: datetime | None = Field(description="When it will be deleted; null if it is kept.")
    links: Links = Field(description="Where to go from here.")


class Run(_Common):
    """A request and what came of it."""

    format_version: int = Field(description="The version of the layout of `request` and `result`.")
    versions: dict[str, str] = Field(description="The software that computed it.")
    request: dict[str, Any] = Field(description="As posted, with defaults filled in and names replaced by definitions.")
    result: RunResult | None = Field(description="What was computed, once the run has succeeded.")


class Headline(BaseModel):
    """The part of a result that a list shows."""

    metrics: dict[str, Estimate] = Field(description="The run's `result.metrics`.")


class ListedRun(_Common):
    """A run without its request and its large arrays."""

    result: Headline | None = Field(description="The headline metrics, once the run has succeeded.")


class RunPage(BaseModel):
    """Runs, newest first."""

    items: list[ListedRun] = Field(description="This page's runs.")
    next_cursor: str | None = Field(description="The `cursor` of the next page; null on the last.")


def path_of(run_id: str) -> str:
    return f"/v1/runs/{run_id}"


def rendered_links(path: str, figures: Iterable[str], query: str = "") -> dict[str, object]:
    by_name = {name: f"{path}/figures/{name}.svg{query}" for name in figures}
    return {"report": f"{path}/report{query}", "csv": f"{path}/result.csv{query}", "figures": by_name}


def whole(run: StoredRun) -> str:
    values = _common(run) | {"format_version": run.format_version}
    return spliced(values, tags=run.tags, versions=run.versions, request=run.request, result=run.result)


def listed(run: RunSummary) -> str:
    return spliced(_common(run), tags=run.tags, result=run.metrics and f'{{"metrics":{run.metrics}}}')


def _common(run: RunSummary) -> dict[str, object]:
    path = path_of(run.id)
    links: dict[str, object] = {"self": path}
    if run.finished_at is None:
        links["cancel"] = f"{path}/cancel"
    links |= rendered_links(path, json.loads(run.figures or "[]")) if run.status == "succeeded" else {"figures": {}}
    error = run.error and {"type": "about:blank", "title": "The run failed", "status": 422, "detail": run.error}
    return {
        "id": run.id,
        "status": run.status,
        "analysis": run.analysis,
        "estimator": run.estimator,
        "name": run.name,
        "progress": {"completed": min(run.completed, run.blocks), "total": run.blocks},
        "error": error,
        "created_at": run.created_at,
        "finished_at": run.finished_at,
        "expires_at": run.expires_at,
        "links": links,
    }
