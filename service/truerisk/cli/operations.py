"""Commands for whoever runs the service."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from truerisk.cli.terminal import fail

if TYPE_CHECKING:
    from truerisk.settings import Settings
    from truerisk.store.database import Database

keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)

_START_PATIENCE_SECONDS = 60


def serve(
    host: Annotated[
        str, typer.Option(help="The address to bind. Any but loopback needs a key to exist.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The port; 0 takes a free one.")] = 8000,
    first_key: Annotated[
        bool, typer.Option("--first-key", help="If there has never been a key, create one and print it, once.")
    ] = False,
) -> None:
    """Migrate the database, then serve the API and compute runs."""
    settings = _start_node()
    from truerisk.api import access, serving
    from truerisk.store import keys as stored

    with migrated(settings, _START_PATIENCE_SECONDS) as database, database.writing() as connection:
        if not (first_key or access.is_loopback(host) or stored.ever_created(connection)):
            fail(f"Serving on {host} needs keys. Run `truerisk keys create --workspace NAME`, or add --first-key.")
        try:
            listener = serving.listen(host, port)
        except OSError as error:
            fail(f"Cannot serve on {host}, port {port}: {error.strerror}. Choose another --host or --port.")
        key = stored.create_first(connection) if first_key else None
    if key:
        typer.echo(f"The first key, for the workspace `{stored.DEFAULT_WORKSPACE}`. It is not shown again:", err=True)
        typer.echo(key)
    if not serving.serve(settings, listener):
        raise typer.Exit(1)


def worker() -> None:
    """Compute queued runs. Start any number, on any machines that reach the same Postgres."""
    import asyncio

    settings = _start_node()
    from truerisk.workers.node import work_until_stopped

    with migrated(settings, _START_PATIENCE_SECONDS):
        asyncio.run(work_until_stopped(settings))


def migrate() -> None:
    """Create or upgrade the database's tables. `serve` and `worker` do this too."""
    with migrated(read_settings()):
        typer.echo("The database is up to date.", err=True)


def health(
    url: Annotated[str | None, typer.Option(help="An API to ask. Without it, look for this host's heartbeat.")] = None,
) -> None:
    """Exit with 0 if the API at --url is ready or, without --url, if a worker on this host is alive."""
    if url is not None:
        import httpx

        try:
            httpx.get(f"{url.rstrip('/')}/readyz", timeout=5, trust_env=False).raise_for_status()
        except httpx.HTTPError as error:
            fail(f"The API is not ready: {error}")
        return
    import socket

    from truerisk.store import nodes

    with _opened(read_settings()) as database, database.reading() as connection:
        if not any(node.host == socket.gethostname() and node.job_slots for node in nodes.alive(connection)):
            fail("No worker on this host has a fresh heartbeat.")


def openapi() -> None:
    """Print the OpenAPI document."""
    import json

    from truerisk.api.app import create_app

    typer.echo(json.dumps(create_app(read_settings()).openapi(), indent=1))


@keys.command("create")
def create_key(workspace: Annotated[str, typer.Option(help="The workspace that the key opens; new or not.")]) -> None:
    """Create a key and print it, once. From the first key on, every /v1 route needs one."""
    from truerisk.store import keys as stored

    if not re.fullmatch(r"\w[\w.@-]{0,99}", workspace):
        fail("A workspace's name is up to 100 letters, digits, `_`, `.`, `@` and `-`, such as stat-101.")
    with migrated(read_settings()) as database, database.writing() as connection:
        key = stored.create(connection, workspace)
    typer.echo(key)


@keys.command("list")
def list_keys() -> None:
    """List the keys: id (how the key begins), workspace, when created, and when revoked."""
    from truerisk.store import keys as stored

    with migrated(read_settings()) as database, database.reading() as connection:
        for key in stored.records(connection):
            state = f"revoked {key.revoked_at:%Y-%m-%dT%H:%M:%SZ}" if key.revoked_at else "active"
            typer.echo(f"{key.id}\t{key.workspace}\t{key.created_at:%Y-%m-%dT%H:%M:%SZ}\t{state}")


@keys.command("revoke")
def revoke_key(key: Annotated[str, typer.Argument(help="The key's id, from `keys list`, or the key itself.")]) -> None:
    """Revoke a key, at once and on every replica. The workspace's runs stay."""
    from truerisk.store import keys as stored

    with migrated(read_settings()) as database, database.writing() as connection:
        if not stored.revoke(connection, key):
            fail("There is no such key. `truerisk keys list` shows the ids.")
    typer.echo("The key is revoked.", err=True)


def _start_node() -> "Settings":
    from truerisk import logs
    from truerisk.workers import forkserver

    forkserver.start()
    settings = read_settings()
    logs.configure(settings.log_level)
    return settings


def read_settings() -> "Settings":
    from pydantic import ValidationError

    from truerisk.settings import Settings

    try:
        return Settings()
    except ValidationError as error:
        # The value is not repeated: it may hold a password.
        fail("\n".join(f"TRUERISK_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors()))


@contextmanager
def _opened(settings: "Settings") -> Iterator["Database"]:
    from truerisk.store.database import Database, Unavailable

    try:
        with closing(Database(settings.database_url)) as database:
            yield database
    except (Unavailable, PermissionError) as error:
        fail(f"The database cannot be reached (see TRUERISK_DATABASE_URL): {error}")


@contextmanager
def migrated(settings: "Settings", patience_seconds: float = 0) -> Iterator["Database"]:
    """The database, up to date. A Postgres that is still starting is waited for."""
    from truerisk.store import schema
    from truerisk.store.database import Unavailable

    deadline = time.monotonic() + patience_seconds
    with _opened(settings) as database:
        while True:
            try:
                schema.migrate(database)
                break
            except schema.SchemaTooNew as error:
                fail(str(error))
            except Unavailable as error:
                if time.monotonic() >= deadline:
                    raise
                typer.echo(f"Waiting for the database: {error}", err=True)
                time.sleep(1)
        yield database
