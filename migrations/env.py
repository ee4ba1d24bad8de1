"""Alembic's entry point. `truerisk.store.schema` supplies the connection, and holds the lock."""

from contextlib import nullcontext

import sqlalchemy as sa
from alembic import context

from truerisk.store.tables import metadata


def is_ours(name: str | None, kind: str, _: object) -> bool:
    # On SQLite the queue's tables lie beside ours, and autogenerate would drop them.
    return kind != "table" or name in metadata.tables


given = context.config.attributes["connection"]
with given.begin() if isinstance(given, sa.Engine) else nullcontext(given) as connection:
    # SQLite cannot alter a column in place, so changes are written as batches.
    context.configure(connection=connection, target_metadata=metadata, include_name=is_ours, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()
