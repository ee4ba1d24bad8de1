"""Finding a workspace's runs by a filter, in a time that does not grow with the runs that it passes over.

Each condition has an index of its own, in the order of ids. A search walks the index of its rarest condition and checks
the others. It makes that choice itself, since SQLite's planner keeps no statistics on which tags are rare.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from truerisk.store.runs import SUMMARY, UNEXPIRED, RunSummary, Status
from truerisk.store.tables import digest, id_prefix, run_tags, runs

# A condition is judged by how far back its index must be walked to meet so many runs.
_PROBED_RUNS = 300
_LAST_ID = "f" * 32


@dataclass(frozen=True)
class RunFilter:
    """Conditions that must all hold. A tag is `key:value`."""

    statuses: Sequence[Status] = ()
    analysis: str | None = None
    estimator: str | None = None
    tags: Sequence[str] = ()
    created_after: datetime | None = None
    created_before: datetime | None = None


def page(
    connection: sa.Connection, workspace: str, wanted: RunFilter, limit: int, before: str | None = None
) -> list[RunSummary]:
    """The newest matching runs whose ids come before `before`."""
    queries = _queries(connection, SUMMARY, workspace, wanted, before)
    found = [RunSummary(**row) for query in queries for row in connection.execute(query.limit(limit)).mappings()]
    return sorted(found, key=lambda run: run.id, reverse=True)[:limit]


def count(connection: sa.Connection, workspace: str, wanted: RunFilter) -> int:
    queries = _queries(connection, [sa.func.count()], workspace, wanted)
    return sum(connection.execute(query.order_by(None)).scalar_one() for query in queries)


def delete_some(connection: sa.Connection, workspace: str, wanted: RunFilter, limit: int) -> int:
    """Delete up to `limit` matching runs of each status, and say how many."""
    queries = _queries(connection, [runs.c.id], workspace, wanted)
    ids = [run_id for query in queries for run_id in connection.scalars(query.limit(limit))]
    return connection.execute(runs.delete().where(runs.c.id.in_(ids))).rowcount


@dataclass(frozen=True, eq=False)
class _Condition:
    """`column` equals `value`, in `runs` or in `run_tags`."""

    column: sa.Column[str]
    value: str

    @property
    def ids(self) -> sa.Column[str]:
        return runs.c.id if self.column.table is runs else run_tags.c.run_id

    def walk(self, columns: Sequence[Any], workspace: str, after: str, before: str) -> sa.Select[Any]:
        """The runs that meet it, newest first, from its own index."""
        within = self.column.table.c.workspace == workspace, self.ids > after, self.ids < before
        return sa.select(*columns).where(self.column == self.value, *within).order_by(self.ids.desc())

    def check(self, workspace: str) -> sa.ColumnElement[bool]:
        """Whether a run meets it, in a form that tempts no planner to walk its index."""
        if self.column.table is runs:
            return self.column + "" == self.value
        tag = _OTHER_TAGS.c
        return sa.exists().where(tag.workspace == workspace, tag.tag == self.value, tag.run_id == runs.c.id)


_OTHER_TAGS = run_tags.alias()


def _queries(
    connection: sa.Connection, columns: Sequence[Any], workspace: str, wanted: RunFilter, cursor: str | None = None
) -> Iterator[sa.Select[Any]]:
    """One query for each wanted status, as no index holds two of them in order."""
    after = id_prefix(wanted.created_after).ljust(32, "f") if wanted.created_after else ""
    before = min(cursor or _LAST_ID, id_prefix(wanted.created_before) if wanted.created_before else _LAST_ID)
    for status in set(wanted.statuses) or [None]:
        equal = {runs.c.status: status, runs.c.analysis: wanted.analysis, runs.c.estimator: wanted.estimator}
        conditions = [_Condition(column, value) for column, value in equal.items() if value is not None]
        conditions += [_Condition(run_tags.c.tag, digest(tag)) for tag in set(wanted.tags)]
        rarest = _rarest(connection, conditions, workspace, after, before)
        query = rarest.walk(columns, workspace, after, before)
        source = runs if rarest.ids is runs.c.id else run_tags.join(runs)
        checks = (condition.check(workspace) for condition in conditions if condition is not rarest)
        yield query.select_from(source).where(UNEXPIRED, *checks)


def _rarest(
    connection: sa.Connection, conditions: list[_Condition], workspace: str, after: str, before: str
) -> _Condition:
    if len(conditions) < 2:
        return conditions[0] if conditions else _Condition(runs.c.workspace, workspace)
    probes = (each.walk([each.ids], workspace, after, before).offset(_PROBED_RUNS).limit(1) for each in conditions)
    reached = connection.execute(sa.select(*(probe.scalar_subquery() for probe in probes))).one()
    return min(zip(reached, conditions, strict=True), key=lambda pair: pair[0] or "")[1]
