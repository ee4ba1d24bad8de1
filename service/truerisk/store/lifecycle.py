"""A run's life: queued, running, then succeeded, failed or cancelled for good.

Each change is one UPDATE on condition that the run is unfinished and, for computed work, still in the
generation that the work was done for. So of any racing endings exactly one holds.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.metadata import version
from typing import Any

import sqlalchemy as sa

from truerisk import __version__
from truerisk.core.study import FORMAT_VERSION
from truerisk.store import datasets
from truerisk.store.database import carried, lock, upsert
from truerisk.store.runs import UNEXPIRED, WHOLE, Status, StoredRun, index_tags
from truerisk.store.tables import now, run_datasets, run_parts, runs

VERSIONS = json.dumps({"truerisk": __version__} | {name: version(name) for name in ("numpy", "scipy", "scikit-learn")})

_UNFINISHED = runs.c.finished_at.is_(None)
_INSERT = runs.insert()
_LONGEST_LIFE = 1_000 * 365 * 86_400


class KeyTaken(Exception):
    """Another run holds the idempotency key."""


class TooManyRuns(Exception):
    """The workspace has as many unfinished runs as it may."""


@dataclass(frozen=True)
class Plan:
    """What is known of a valid request before computing. `request` is the resolved one, as JSON text."""

    analysis: str
    estimator: str | None
    name: str | None
    tags: Mapping[str, str]
    expires_in: float | None
    dataset_ids: frozenset[str]
    blocks: int
    seconds: float
    request: str


@dataclass(frozen=True)
class Ticket:
    """A submission's identity. `fingerprint` tells a retry under the same key from another request."""

    run_id: str
    workspace: str
    created_at: datetime
    idempotency_key: str | None = None
    fingerprint: str | None = None


@dataclass(frozen=True)
class Ending:
    """How a run ended. `error` is a sentence; the other texts are JSON."""

    status: Status
    error: str | None = None
    result: str | None = None
    evidence: str | None = None
    metrics: str | None = None
    figures: str | None = None


@dataclass(frozen=True)
class Unfinished:
    """What the queue needs to know of a run."""

    id: str
    workspace: str
    generation: int
    blocks: int
    estimated_seconds: float
    spent_seconds: float


_STATE = [runs.c[name] for name in Unfinished.__dataclass_fields__]


def add_finished(connection: sa.Connection, ticket: Ticket, plan: Plan, ending: Ending) -> StoredRun:
    """Store a run that ended before anyone knew of it."""
    completed = plan.blocks if ending.status == "succeeded" else 0
    return _add(connection, ticket, plan, vars(ending) | {"finished_at": now(), "completed": completed})


def add_unfinished(connection: sa.Connection, ticket: Ticket, plan: Plan, owner: str | None, quota: int) -> StoredRun:
    """Store a run that `owner` is computing or, without one, that is about to be queued."""
    lock(connection, f"workspace {ticket.workspace}")
    run = _add(connection, ticket, plan, {"status": "running" if owner else "queued", "owner": owner})
    unfinished = sa.and_(runs.c.workspace == ticket.workspace, runs.c.status.in_(("queued", "running")))
    if connection.execute(sa.select(sa.func.count()).where(unfinished)).scalar_one() > quota:
        raise TooManyRuns
    for dataset_id in plan.dataset_ids:
        connection.execute(
            run_datasets.insert().values(run_id=run.id, dataset_id=dataset_id, workspace=ticket.workspace)
        )
    return run


def _add(connection: sa.Connection, ticket: Ticket, plan: Plan, state: dict[str, Any]) -> StoredRun:
    datasets.hold(connection, ticket.workspace, plan.dataset_ids)
    row = {
        "id": ticket.run_id,
        "workspace": ticket.workspace,
        "analysis": plan.analysis,
        "estimator": plan.estimator,
        "created_at": ticket.created_at,
        "expires_at": expiry(ticket.created_at, plan.expires_in),
        "completed": 0,
        "blocks": plan.blocks,
        "estimated_seconds": plan.seconds,
        "spent_seconds": 0.0,
        "generation": 0,
        "format_version": FORMAT_VERSION,
        "versions": VERSIONS,
        "idempotency_key": ticket.idempotency_key,
        "fingerprint": ticket.fingerprint,
        "name": plan.name,
        "tags": json.dumps(plan.tags),
        "request": plan.request,
    } | state
    if ticket.idempotency_key is None:
        connection.execute(_INSERT, row)
    else:
        same_key = sa.and_(runs.c.workspace == ticket.workspace, runs.c.idempotency_key == ticket.idempotency_key)
        connection.execute(runs.delete().where(same_key, ~UNEXPIRED))
        if not connection.execute(upsert(connection, runs).on_conflict_do_nothing().returning(runs.c.id), row).first():
            raise KeyTaken
    index_tags(connection, ticket.workspace, ticket.run_id, plan.tags)
    values: list[Any] = [row.get(column.name) for column in WHOLE]
    return StoredRun(*values)


def expiry(start: datetime, seconds: float | None) -> datetime | None:
    return None if seconds is None else start + timedelta(seconds=min(seconds, _LONGEST_LIFE))


def _current(run_id: str, generation: int) -> sa.ColumnElement[bool]:
    return sa.and_(runs.c.id == run_id, runs.c.generation == generation, _UNFINISHED)


def next_generation(connection: sa.Connection, run_id: str, generation: int) -> Unfinished | None:
    """Drop whatever was computed for a run, so that the queue can start it afresh on this version."""
    fresh = {"owner": None, "completed": 0, "spent_seconds": 0, "versions": VERSIONS, "format_version": FORMAT_VERSION}
    update = runs.update().where(_current(run_id, generation)).values(generation=generation + 1, **fresh)
    row = connection.execute(update.returning(*_STATE)).first()
    if row is None:
        return None
    connection.execute(run_parts.delete().where(run_parts.c.run_id == run_id))
    return Unfinished(*row)


def start(connection: sa.Connection, run_id: str, generation: int) -> tuple[Unfinished, str] | None:
    """Mark a run as running, and give its state and request. None if the work is no longer wanted."""
    update = runs.update().where(_current(run_id, generation)).values(status="running")
    row = connection.execute(update.returning(*_STATE, runs.c.request)).first()
    return None if row is None else (Unfinished(*row[:-1]), row.request)


def advance(connection: sa.Connection, run_id: str, generation: int, blocks: int, seconds: float) -> None:
    progress = {"completed": runs.c.completed + blocks, "spent_seconds": runs.c.spent_seconds + seconds}
    connection.execute(runs.update().where(_current(run_id, generation)).values(progress))


def add_part(connection: sa.Connection, run: Unfinished, job: int, content: bytes) -> bool:
    """Keep a job's work, unless it is there already or no longer wanted. Locks the run, so parts arrive in turn."""
    if not connection.execute(sa.select(runs.c.id).where(_current(run.id, run.generation)).with_for_update()).first():
        return False
    insert = upsert(connection, run_parts).values(run_id=run.id, job=job, workspace=run.workspace, content=content)
    return connection.execute(insert.on_conflict_do_nothing().returning(run_parts.c.job)).first() is not None


def _parts(run: Unfinished, column: sa.Column[Any]) -> sa.Select[Any]:
    return sa.select(column).join(runs).where(_current(run.id, run.generation)).order_by(run_parts.c.job)


def jobs_done(connection: sa.Connection, run: Unfinished) -> set[int]:
    return set(connection.scalars(_parts(run, run_parts.c.job)))


def parts(connection: sa.Connection, run: Unfinished) -> list[bytes]:
    contents = list(connection.scalars(_parts(run, run_parts.c.content)))
    carried(connection, sum(map(len, contents)))
    return contents


def end(connection: sa.Connection, run_id: str, generation: int, ending: Ending) -> bool:
    return _end(connection, run_id, _current(run_id, generation), ending)


def cancel(connection: sa.Connection, workspace: str, run_id: str) -> bool:
    which = sa.and_(runs.c.id == run_id, runs.c.workspace == workspace, _UNFINISHED)
    return _end(connection, run_id, which, Ending("cancelled"))


def _end(connection: sa.Connection, run_id: str, which: sa.ColumnElement[bool], ending: Ending) -> bool:
    completed = runs.c.blocks if ending.status == "succeeded" else runs.c.completed
    update = runs.update().where(which).values(**vars(ending), finished_at=now(), owner=None, completed=completed)
    if not connection.execute(update).rowcount:
        return False
    connection.execute(run_parts.delete().where(run_parts.c.run_id == run_id))
    connection.execute(run_datasets.delete().where(run_datasets.c.run_id == run_id))
    return True


_STILL_UNFINISHED = sa.select(runs.c.id).where(runs.c.id.in_(sa.bindparam("ids")), _UNFINISHED, UNEXPIRED)


def still_unfinished(connection: sa.Connection, run_ids: Collection[str]) -> set[str]:
    return set(connection.scalars(_STILL_UNFINISHED, {"ids": list(run_ids)}))


@dataclass(frozen=True)
class Custody:
    """Who answers for an unfinished run: its owner or, without one, the workers of its versions."""

    run_id: str
    generation: int
    owner: str | None
    versions: str


def outside_queue(connection: sa.Connection) -> list[Custody]:
    """The unfinished runs that this version's queue does not hold."""
    query = sa.select(runs.c.id, runs.c.generation, runs.c.owner, runs.c.versions).where(
        _UNFINISHED, sa.or_(runs.c.owner.is_not(None), runs.c.versions != VERSIONS)
    )
    return [Custody(*row) for row in connection.execute(query)]


def count_by_status(connection: sa.Connection) -> dict[str, int]:
    query = sa.select(runs.c.status, sa.func.count()).group_by(runs.c.status)
    return {row[0]: row[1] for row in connection.execute(query)}


def oldest_queued(connection: sa.Connection) -> datetime | None:
    return connection.scalar(sa.select(sa.func.min(runs.c.created_at)).where(_UNFINISHED, runs.c.status == "queued"))
