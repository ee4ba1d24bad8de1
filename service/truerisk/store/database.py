"""Connections and transactions, the same on SQLite and Postgres."""

import asyncio
import threading
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 8
_BULKY_BYTES = 2**20


class Unavailable(Exception):
    """The database cannot be reached just now."""


class Database:
    """An engine, and the threads that keep its blocking calls off the event loop."""

    def __init__(self, url: str, *, idle_transaction_seconds: float = 30) -> None:
        is_sqlite = url.startswith("sqlite")
        self.engine = _sqlite_engine(url) if is_sqlite else _postgres_engine(url, idle_transaction_seconds)
        self.url = self.engine.url.render_as_string(hide_password=False)
        # pysqlite begins no transaction for a SELECT; on Postgres, autocommit saves a read two round trips.
        self._reader = self.engine if is_sqlite else self.engine.execution_options(isolation_level="AUTOCOMMIT")
        # SQLite makes a second writer sleep and try again, where a lock wakes it at once.
        self._turn: AbstractContextManager[Any] = threading.Lock() if is_sqlite else nullcontext()
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="database")

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with reporting_outage(), self._reader.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that commits unless its body raises."""
        with reporting_outage(), self._turn, self.engine.begin() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    async def read(self, query: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._in_thread(self.reading, lambda connection: query(connection, *args, **kwargs))

    async def write(self, query: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._in_thread(self.writing, lambda connection: query(connection, *args, **kwargs))

    async def _in_thread(
        self, connect: Callable[[], AbstractContextManager[sa.Connection]], query: Callable[[sa.Connection], T]
    ) -> T:
        def call() -> T:
            with connect() as connection:
                return query(connection)

        return await asyncio.get_running_loop().run_in_executor(self._threads, call)

    def close(self) -> None:
        self._threads.shutdown()
        self.engine.dispose()


@contextmanager
def reporting_outage() -> Iterator[None]:
    """Turn the drivers' many ways of saying that the database is away into `Unavailable`."""
    try:
        yield
    except sa.exc.TimeoutError as error:
        raise Unavailable("every database connection is in use") from error
    except sa.exc.DBAPIError as error:
        if error.connection_invalidated or isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError):
            raise Unavailable(" ".join(str(error.orig).split())) from error
        raise


def lock(connection: sa.Connection, name: str) -> None:
    """Hold a named lock until the transaction ends. On SQLite, a writer is alone already."""
    if connection.dialect.name == "postgresql":
        connection.execute(
            sa.select(sa.func.pg_advisory_xact_lock(sa.literal(zlib.crc32(name.encode()), sa.BigInteger)))
        )


def carried(connection: sa.Connection, size: int) -> None:
    """Close the connection after this use if so many bytes are bulky, since libpq's buffers never shrink."""
    if size > _BULKY_BYTES:
        connection.detach()


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can say what to do on a conflict."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def _sqlite_engine(url: str) -> sa.Engine:
    path = Path(sa.make_url(url).database or "").expanduser()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"},
        pool_size=_THREADS + 4,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _postgres_engine(url: str, idle_transaction_seconds: float) -> sa.Engine:
    # The timeouts make a host that has gone silent fail as one that refuses does.
    timeouts = {
        "connect_timeout": "5",
        "keepalives_idle": "10",
        "keepalives_interval": "5",
        "tcp_user_timeout": "20000",
    }
    address = sa.make_url(url)
    engine = sa.create_engine(
        address.set(drivername="postgresql+psycopg", query={**timeouts, **address.query}),
        pool_size=_THREADS,
        max_overflow=6,
        pool_timeout=10,
        pool_pre_ping=True,
        # For the buffers that a rare large result has left behind.
        pool_recycle=900,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # A process frozen inside a transaction must not keep its row locks from the others.
        connection.execute(f"SET idle_in_transaction_session_timeout = {round(idle_transaction_seconds * 1000)}")
        # psycopg prepares a statement that recurs, and one plan for all values would scan every run for a rare status.
        connection.execute("SET plan_cache_mode = force_custom_plan")
        connection.commit()

    return engine
