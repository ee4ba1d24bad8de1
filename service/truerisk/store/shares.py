"""Shares: tokens that open some figures of one run to anyone. Only a token's digest is kept."""

import secrets
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from truerisk.store.tables import digest, new_id, now, runs, shares


@dataclass(frozen=True)
class StoredShare:
    id: str
    workspace: str
    run_id: str
    figures: list[str]
    expires_at: datetime | None


_LIVE = sa.select(*(shares.c[name] for name in StoredShare.__dataclass_fields__)).where(
    sa.or_(shares.c.expires_at.is_(None), shares.c.expires_at > sa.bindparam("now", callable_=now))
)


def add(
    connection: sa.Connection, workspace: str, run_id: str, figures: list[str], expires_at: datetime | None
) -> tuple[StoredShare, str] | None:
    """A new share and its token, or None if the run is gone."""
    run = sa.select(runs.c.id).where(runs.c.id == run_id, runs.c.workspace == workspace)
    if not connection.execute(run.with_for_update(read=True, key_share=True)).first():
        return None
    share, token = StoredShare(new_id(now()), workspace, run_id, figures, expires_at), secrets.token_urlsafe(32)
    connection.execute(shares.insert(), vars(share) | {"digest": digest(token)})
    return share, token


def opened_by(connection: sa.Connection, token: str) -> StoredShare | None:
    row = connection.execute(_LIVE.where(shares.c.digest == digest(token))).first()
    return None if row is None else StoredShare(*row)


def of_run(connection: sa.Connection, workspace: str, run_id: str) -> list[StoredShare]:
    query = _LIVE.where(shares.c.workspace == workspace, shares.c.run_id == run_id).order_by(shares.c.id.desc())
    return [StoredShare(*row) for row in connection.execute(query)]


def revoke(connection: sa.Connection, workspace: str, run_id: str, share_id: str | None = None) -> int:
    """Revoke one share of a run, or all of them."""
    delete = shares.delete().where(shares.c.workspace == workspace, shares.c.run_id == run_id)
    return connection.execute(delete if share_id is None else delete.where(shares.c.id == share_id)).rowcount


def delete_expired(connection: sa.Connection) -> None:
    connection.execute(shares.delete().where(shares.c.expires_at <= now()))
