"""Heartbeats of the `serve` and `worker` processes, on the database's clock so that machines need not agree."""

from dataclasses import dataclass

import sqlalchemy as sa

from truerisk.store.database import upsert
from truerisk.store.tables import nodes


@dataclass(frozen=True)
class NodeRecord:
    """`job_slots` is how many queued jobs the node computes at once; 0 if it takes none."""

    id: str
    host: str
    versions: str
    job_slots: int


def _clock(connection: sa.Connection) -> sa.ColumnElement[float]:
    if connection.dialect.name == "postgresql":
        return sa.cast(sa.func.extract("epoch", sa.func.clock_timestamp()), sa.Double)
    return (sa.func.julianday("now", type_=sa.Double) - 2440587.5) * 86400.0


def beat(connection: sa.Connection, node: NodeRecord, lease_seconds: float) -> None:
    until = _clock(connection) + lease_seconds
    insert = upsert(connection, nodes).values(**vars(node), alive_until=until)
    connection.execute(insert.on_conflict_do_update(index_elements=[nodes.c.id], set_={"alive_until": until}))


def alive(connection: sa.Connection) -> list[NodeRecord]:
    query = sa.select(nodes.c.id, nodes.c.host, nodes.c.versions, nodes.c.job_slots)
    return [NodeRecord(*row) for row in connection.execute(query.where(nodes.c.alive_until > _clock(connection)))]


def leave(connection: sa.Connection, node_id: str) -> None:
    connection.execute(nodes.delete().where(nodes.c.id == node_id))


def delete_dead(connection: sa.Connection) -> None:
    connection.execute(nodes.delete().where(nodes.c.alive_until <= _clock(connection)))
