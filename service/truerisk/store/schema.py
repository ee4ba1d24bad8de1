"""Bringing a database's schema up to date."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from dbos import DBOS

from truerisk.store.database import Database, lock, reporting_outage


class SchemaTooNew(Exception):
    """The database was migrated by a later version."""


def alembic_config() -> Config:
    # A wheel carries the migrations inside the package; in a checkout they are at the root.
    package = Path(__file__).resolve().parents[1]
    folder = package / "_migrations" if (package / "_migrations").is_dir() else package.parents[1] / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """Create or upgrade our tables and the queue's. Any number of processes may do so at once."""
    config = alembic_config()
    with _write_ahead_log(database):
        with database.writing() as connection:
            lock(connection, "migration")
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise SchemaTooNew(f"A later truerisk has migrated this database ({error}); install it.") from error
        # DBOS has its own lock, and builds indexes concurrently, which would wait for ever on our transaction.
        with reporting_outage():
            DBOS.migrate(database.url)


@contextmanager
def _write_ahead_log(database: Database) -> Iterator[None]:
    """Put a SQLite file in WAL mode. That switch does not wait for other processes, hence a lock file."""
    if database.engine.dialect.name != "sqlite":
        yield
        return
    with Path(f"{database.engine.url.database}-lock").open("w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        with database.reading() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        yield
