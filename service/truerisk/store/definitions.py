"""Named populations and estimators, as JSON text."""

from typing import Literal

import sqlalchemy as sa

from truerisk.store.database import upsert
from truerisk.store.tables import definitions

Role = Literal["population", "estimator"]


def _of(workspace: str, role: Role) -> sa.ColumnElement[bool]:
    return sa.and_(definitions.c.workspace == workspace, definitions.c.role == role)


def put(connection: sa.Connection, workspace: str, role: Role, name: str, definition: str) -> bool:
    """Store a definition, and say whether its name is new."""
    is_new = get(connection, workspace, role, name) is None
    insert = upsert(connection, definitions).values(workspace=workspace, role=role, name=name, definition=definition)
    connection.execute(
        insert.on_conflict_do_update(index_elements=definitions.primary_key, set_={"definition": definition})
    )
    return is_new


def get(connection: sa.Connection, workspace: str, role: Role, name: str) -> str | None:
    return connection.scalar(
        sa.select(definitions.c.definition).where(_of(workspace, role), definitions.c.name == name)
    )


def names(connection: sa.Connection, workspace: str, role: Role) -> list[str]:
    return list(connection.scalars(sa.select(definitions.c.name).where(_of(workspace, role))))


def get_many(connection: sa.Connection, workspace: str, role: Role, wanted: list[str]) -> dict[str, str]:
    query = sa.select(definitions.c.name, definitions.c.definition).where(
        _of(workspace, role), definitions.c.name.in_(wanted)
    )
    return {row.name: row.definition for row in connection.execute(query)}


def delete(connection: sa.Connection, workspace: str, role: Role, name: str) -> bool:
    return connection.execute(definitions.delete().where(_of(workspace, role), definitions.c.name == name)).rowcount > 0
