"""Runs: post one, wait for it, find it again, and remove it."""

import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from pydantic import BaseModel, Field, TypeAdapter

from truerisk.api import names, run_documents, splicing
from truerisk.api.access import Authenticated, Caller
from truerisk.api.inputs import JsonBody, Paged, Prefer, seconds_to_wait
from truerisk.api.openapi import takes_json
from truerisk.api.problems import Problem, documented
from truerisk.api.run_documents import Run, RunPage, path_of
from truerisk.core.analyses import RunRequest
from truerisk.core.analyses.base import Name, Tags
from truerisk.core.catalogue import EXAMPLES
from truerisk.core.definition import Definition, parse
from truerisk.core.errors import Refusal, pointer_to
from truerisk.core.study import FinishedRun
from truerisk.store import lifecycle, runs, search
from truerisk.store.database import Unavailable
from truerisk.store.datasets import NoSuchDataset
from truerisk.store.lifecycle import KeyTaken, Ticket, TooManyRuns
from truerisk.store.runs import RunSummary, Status, StoredRun
from truerisk.store.search import RunFilter
from truerisk.store.tables import digest, new_id, now

DEFAULT_WAIT_SECONDS = 5

_DELETIONS_PER_TRANSACTION = 1_000
_ANALYSES = names.tags_of(RunRequest)

router = APIRouter(prefix="/v1/runs", tags=["Runs"])

RunId = Annotated[str, Path(description="The run's `id`.")]


def no_such_run(run_id: str) -> Problem:
    return Problem(404, f"There is no run {run_id[:100]!r} in this workspace. It may have expired or been deleted.")


async def succeeded(caller: Caller, run_id: str) -> RunSummary:
    """A run that has succeeded: 404 if the workspace has no such run, 409 if it has no result."""
    summary = await caller.read(runs.summary, run_id)
    if summary is None:
        raise no_such_run(run_id)
    if summary.status != "succeeded":
        raise Problem(409, f"Run {run_id} has no result: its status is {summary.status}.")
    return summary


async def finished_run(caller: Caller, run_id: str) -> FinishedRun:
    """The same, with its request, result and evidence."""
    while (run := await caller.read(runs.finished, run_id)) is None:
        await succeeded(caller, run_id)
    return run


async def _fetch(caller: Caller, run_id: str) -> StoredRun:
    run = await caller.read(runs.get, run_id)
    if run is None:
        raise no_such_run(run_id)
    return run


async def _await_end(caller: Caller, run: StoredRun, deadline: float) -> StoredRun | None:
    """The run when it ends or at the deadline; None if it is deleted meanwhile."""
    seconds = deadline - time.monotonic()
    if run.finished_at is not None or seconds <= 0:
        return run
    await caller.node.watch.wait(run.id, seconds)
    return await caller.read(runs.get, run.id)


@router.post(
    "",
    status_code=201,
    response_model=Run,
    responses={200: {"model": Run, "description": "A retry: the run that this key made"}}
    | documented(400, 413, 415, 429),
    openapi_extra=takes_json(
        RunRequest,
        {name: {"summary": name, "description": e.description, "value": e.request} for name, e in EXAMPLES.items()},
    ),
)
async def create_run(
    request: Request,
    caller: Authenticated,
    body: JsonBody,
    prefer: Prefer = None,
    idempotency_key: Annotated[
        str | None,
        Header(min_length=1, max_length=255, description="Any unique text. A retry with it gives the same run."),
    ] = None,
) -> Response:
    """Compute an analysis. The answer waits up to 5 seconds for the result; after that, fetch the run again."""
    wait = seconds_to_wait(prefer, DEFAULT_WAIT_SECONDS)
    deadline = time.monotonic() + wait
    created_at = now()
    fingerprint = idempotency_key and digest(json.dumps(body, sort_keys=True))
    ticket = Ticket(new_id(created_at), caller.workspace, created_at, idempotency_key, fingerprint)
    run = None
    while run is None:
        run = await _earlier(caller, ticket) or await _submit(caller, ticket, body, wait)
    request.state.run_id = run.id
    # The run is accepted, so its caller must learn its id whatever happens next.
    with suppress(Unavailable):
        run = await _await_end(caller, run, deadline) or run
    status = 201 if run.id == ticket.run_id else 200
    return splicing.answer(run_documents.whole(run), status, {"Location": path_of(run.id)})


async def _earlier(caller: Caller, ticket: Ticket) -> StoredRun | None:
    if ticket.idempotency_key is None:
        return None
    run = await caller.read(runs.get_by_idempotency_key, ticket.idempotency_key)
    if run is not None and run.fingerprint != ticket.fingerprint:
        raise Refusal("", f"this Idempotency-Key made run {run.id} from another body; use a new key for a new request")
    return run


async def _submit(caller: Caller, ticket: Ticket, body: Any, wait: float) -> StoredRun | None:
    """None if a request with the same idempotency key got there first."""
    try:
        async with names.resolved(caller, body) as definition:
            return await caller.node.intake.submit(ticket, definition, wait)
    except KeyTaken:
        return None
    except NoSuchDataset as missing:
        holders = [
            key for key, value in body.items() if isinstance(value, dict) and value.get("dataset") in missing.args
        ]
        detail = f"there is no data set {missing.args[0][:100]!r} in this workspace; /v1/datasets lists the ids"
        raise Refusal(pointer_to(*holders[:1], "dataset"), detail) from None
    except TooManyRuns:
        detail = (
            f"This workspace has {caller.node.settings.max_unfinished_runs:,} unfinished runs, the most it may "
            "(max_unfinished_runs). Wait for some to end, or cancel them."
        )
        raise Problem(429, detail, {"Retry-After": "5"}) from None


async def run_filter(
    status: Annotated[list[Status] | None, Query(description="Only this status; repeat it to allow several.")] = None,
    analysis: Annotated[str | None, Query(description="Only this analysis.")] = None,
    estimator: Annotated[str | None, Query(description="Only this kind of estimator.")] = None,
    tag: Annotated[
        list[Annotated[str, Field(pattern=":")]] | None,
        Query(max_length=20, description="Only runs tagged `key:value`; repeat it to require several."),
    ] = None,
    created_after: Annotated[datetime | None, Query(description="Only later runs. UTC unless a zone is given.")] = None,
    created_before: Annotated[datetime | None, Query(description="Only earlier runs.")] = None,
) -> RunFilter:
    for name, given, known in (("analysis", analysis, _ANALYSES), ("estimator", estimator, names.KINDS["estimator"])):
        if given is not None and given not in known:
            raise Refusal(pointer_to(name), f"query parameter: it should be one of {', '.join(known)}")
    after, before = (at and at.replace(tzinfo=at.tzinfo or UTC) for at in (created_after, created_before))
    return RunFilter(tuple(status or ()), analysis, estimator, tuple(tag or ()), after, before)


Filtered = Annotated[RunFilter, Depends(run_filter)]


@router.get("", response_model=RunPage)
async def list_runs(caller: Authenticated, wanted: Filtered, paging: Paged) -> Response:
    """The workspace's runs, newest first, with their headline metrics."""
    found = await caller.read(search.page, wanted, paging.limit + 1, paging.cursor)
    return splicing.page([(run.id, run_documents.listed(run)) for run in found], paging.limit)


class Deletion(BaseModel):
    """What a bulk delete did."""

    deleted: int = Field(description="Runs deleted or, in a dry run, that would be.")
    dry_run: bool = Field(description="Whether the runs were only counted.")


@router.delete("")
async def delete_runs(
    caller: Authenticated,
    wanted: Filtered,
    dry_run: Annotated[bool, Query(description="Count the runs, and delete none.")] = False,
) -> Deletion:
    """Delete every run that matches, finished or not. At least one filter is needed."""
    if wanted == RunFilter():
        raise Refusal("/tag", "deleting many runs needs a filter, such as ?tag=course:stat-101 or ?created_before=DATE")
    if dry_run:
        return Deletion(deleted=await caller.read(search.count, wanted), dry_run=True)
    deleted = 0
    while batch := await caller.write(search.delete_some, wanted, _DELETIONS_PER_TRANSACTION):
        deleted += batch
    return Deletion(deleted=deleted, dry_run=False)


@router.get("/{run_id}", response_model=Run, responses=documented(404))
async def get_run(caller: Authenticated, run_id: RunId, prefer: Prefer = None) -> Response:
    """A run, with its result once it has succeeded."""
    deadline = time.monotonic() + seconds_to_wait(prefer, 0)
    run = await _await_end(caller, await _fetch(caller, run_id), deadline)
    if run is None:
        raise no_such_run(run_id)
    return splicing.answer(run_documents.whole(run))


class RunChange(Definition):
    """What to change. A field that is left out stays as it is."""

    name: Name | None = Field(None, description="The new name; null removes it.")
    tags: Tags = Field({}, description="The new tags, in place of all the old ones.")


_RUN_CHANGE = TypeAdapter(RunChange)


@router.patch(
    "/{run_id}", response_model=Run, responses=documented(400, 404, 413, 415), openapi_extra=takes_json(RunChange)
)
async def change_run(caller: Authenticated, run_id: RunId, body: JsonBody) -> Response:
    """Rename a run, or replace its tags. Its `request` stays as it was posted."""
    change = parse(_RUN_CHANGE, body)

    def apply(connection: sa.Connection, workspace: str) -> None:
        if "name" in change.model_fields_set:
            runs.rename(connection, workspace, run_id, change.name)
        if "tags" in change.model_fields_set:
            runs.retag(connection, workspace, run_id, change.tags)

    await caller.write(apply)
    return splicing.answer(run_documents.whole(await _fetch(caller, run_id)))


@router.post("/{run_id}/cancel", response_model=Run, responses=documented(404, 409))
async def cancel_run(caller: Authenticated, run_id: RunId) -> Response:
    """Stop an unfinished run. Cancelling it again changes nothing."""
    if await caller.write(lifecycle.cancel, run_id):
        caller.node.watch.ended(run_id)
    run = await _fetch(caller, run_id)
    if run.status != "cancelled":
        raise Problem(409, f"Run {run_id} has already {run.status}, so it cannot be cancelled.")
    return splicing.answer(run_documents.whole(run))


@router.delete("/{run_id}", status_code=204, responses=documented(404))
async def delete_run(caller: Authenticated, run_id: RunId) -> None:
    """Delete a run and its shares. An unfinished run is stopped."""
    if not await caller.write(runs.delete, run_id):
        raise no_such_run(run_id)
    caller.node.watch.ended(run_id)
