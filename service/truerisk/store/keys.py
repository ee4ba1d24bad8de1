"""API keys. Only a digest is kept; a key holds 256 random bits, so a slow hash would add nothing."""

import secrets
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from truerisk.store.database import lock
from truerisk.store.tables import api_keys, digest, now

DEFAULT_WORKSPACE = "default"

_ANY = sa.select(api_keys.c.id).limit(1)
_WORKSPACE = sa.select(api_keys.c.workspace).where(
    api_keys.c.digest == sa.bindparam("digest"), api_keys.c.revoked_at.is_(None)
)


@dataclass(frozen=True)
class KeyRecord:
    """What can be shown of a key. `id` is how the key itself begins."""

    id: str
    workspace: str
    created_at: datetime
    revoked_at: datetime | None


def create(connection: sa.Connection, workspace: str) -> str:
    key_id = f"tr_{secrets.token_hex(6)}"
    key = f"{key_id}_{secrets.token_hex(32)}"
    connection.execute(api_keys.insert().values(id=key_id, workspace=workspace, digest=digest(key), created_at=now()))
    return key


def create_first(connection: sa.Connection) -> str | None:
    """A key for the default workspace, unless there has ever been a key."""
    lock(connection, "first key")
    return None if ever_created(connection) else create(connection, DEFAULT_WORKSPACE)


def ever_created(connection: sa.Connection) -> bool:
    return connection.execute(_ANY).first() is not None


def workspace_of(connection: sa.Connection, key: str) -> str | None:
    return connection.scalar(_WORKSPACE, {"digest": digest(key)})


def records(connection: sa.Connection) -> list[KeyRecord]:
    query = sa.select(api_keys.c.id, api_keys.c.workspace, api_keys.c.created_at, api_keys.c.revoked_at)
    return [KeyRecord(*row) for row in connection.execute(query.order_by(api_keys.c.created_at))]


def revoke(connection: sa.Connection, id_or_key: str) -> bool:
    which = sa.or_(api_keys.c.id == id_or_key, api_keys.c.digest == digest(id_or_key))
    first_time = sa.case((api_keys.c.revoked_at.is_(None), now()), else_=api_keys.c.revoked_at)
    return connection.execute(api_keys.update().where(which).values(revoked_at=first_time)).rowcount > 0
