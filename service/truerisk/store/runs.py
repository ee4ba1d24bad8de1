"""Runs as their workspace sees them: fetched, renamed and deleted."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from truerisk.core.study import FinishedRun
from truerisk.store.tables import digest, now, run_tags, runs

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


@dataclass(frozen=True)
class RunSummary:
    """A run without its large parts. `tags`, `figures` and `metrics` are JSON text."""

    id: str
    status: Status
    analysis: str
    estimator: str | None
    name: str | None
    tags: str
    created_at: datetime
    finished_at: datetime | None
    expires_at: datetime | None
    completed: int
    blocks: int
    error: str | None
    figures: str | None
    metrics: str | None


@dataclass(frozen=True)
class StoredRun(RunSummary):
    """A whole run. `versions`, `request` and `result` are JSON text."""

    format_version: int
    versions: str
    fingerprint: str | None
    request: str
    result: str | None


@dataclass(frozen=True)
class FinishedText:
    """A run that succeeded, with its large parts still as JSON text."""

    id: str
    name: str | None
    request: str
    result: str
    evidence: str

    def parsed(self) -> FinishedRun:
        return FinishedRun(self.id, self.name, *map(json.loads, (self.request, self.result, self.evidence)))


SUMMARY = [runs.c[field.name] for field in fields(RunSummary)]
WHOLE = [runs.c[field.name] for field in fields(StoredRun)]

# An expired run is gone at once, whenever its row is swept away.
UNEXPIRED = sa.or_(runs.c.expires_at.is_(None), runs.c.expires_at > sa.bindparam("now", callable_=now))
_VISIBLE = sa.and_(runs.c.workspace == sa.bindparam("within"), UNEXPIRED)
_ONE = sa.and_(runs.c.id == sa.bindparam("run_id"), _VISIBLE)
# Building a statement takes longer than running it, so the frequent ones are built once.
_GET = sa.select(*WHOLE).where(_ONE)
_GET_BY_KEY = sa.select(*WHOLE).where(runs.c.idempotency_key == sa.bindparam("key"), _VISIBLE)
_SUMMARY = sa.select(*SUMMARY).where(_ONE)
_FINISHED = sa.select(runs.c.name, runs.c.request, runs.c.result, runs.c.evidence).where(
    _ONE, runs.c.status == "succeeded"
)
_TAG = run_tags.insert()


def get(connection: sa.Connection, workspace: str, run_id: str) -> StoredRun | None:
    row = connection.execute(_GET, {"within": workspace, "run_id": run_id}).first()
    return None if row is None else StoredRun(*row)


def get_by_idempotency_key(connection: sa.Connection, workspace: str, key: str) -> StoredRun | None:
    row = connection.execute(_GET_BY_KEY, {"within": workspace, "key": key}).first()
    return None if row is None else StoredRun(*row)


def summary(connection: sa.Connection, workspace: str, run_id: str) -> RunSummary | None:
    row = connection.execute(_SUMMARY, {"within": workspace, "run_id": run_id}).first()
    return None if row is None else RunSummary(*row)


def finished_text(connection: sa.Connection, workspace: str, run_id: str) -> FinishedText | None:
    """A run that succeeded, with the evidence that figures and comparisons need."""
    row = connection.execute(_FINISHED, {"within": workspace, "run_id": run_id}).first()
    return None if row is None else FinishedText(run_id, *row)


def finished(connection: sa.Connection, workspace: str, run_id: str) -> FinishedRun | None:
    text = finished_text(connection, workspace, run_id)
    return None if text is None else text.parsed()


def delete(connection: sa.Connection, workspace: str, run_id: str) -> bool:
    return connection.execute(runs.delete().where(_ONE), {"within": workspace, "run_id": run_id}).rowcount > 0


def delete_expired(connection: sa.Connection, limit: int) -> int:
    expired = sa.select(runs.c.id).where(runs.c.expires_at <= now()).limit(limit).with_for_update(skip_locked=True)
    return connection.execute(runs.delete().where(runs.c.id.in_(expired))).rowcount


def rename(connection: sa.Connection, workspace: str, run_id: str, name: str | None) -> None:
    connection.execute(runs.update().where(_ONE).values(name=name), {"within": workspace, "run_id": run_id})


def retag(connection: sa.Connection, workspace: str, run_id: str, tags: Mapping[str, str]) -> None:
    update = runs.update().where(_ONE).values(tags=json.dumps(tags))
    if connection.execute(update, {"within": workspace, "run_id": run_id}).rowcount:
        connection.execute(run_tags.delete().where(run_tags.c.run_id == run_id))
        index_tags(connection, workspace, run_id, tags)


def index_tags(connection: sa.Connection, workspace: str, run_id: str, tags: Mapping[str, str]) -> None:
    if digests := {digest(f"{key}:{value}") for key, value in tags.items()}:
        connection.execute(_TAG, [{"workspace": workspace, "tag": tag, "run_id": run_id} for tag in digests])
