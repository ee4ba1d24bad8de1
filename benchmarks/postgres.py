"""A throwaway Postgres cluster on loopback, for benchmarks and tests."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg


def programs() -> Path | None:
    """The folder of `initdb` and `pg_ctl`. Debian keeps them off the PATH."""
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    return max((path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cluster:
    """Postgres refuses to run as root, so under root it runs as `nobody`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._user = "nobody" if os.geteuid() == 0 else None
        self._port = free_port()
        self._password = secrets.token_hex(16)
        (folder / "password").write_text(self._password)
        if self._user:
            for path in (folder, folder / "password"):
                shutil.chown(path, self._user)
        options = "--username=truerisk --auth=scram-sha-256 --pwfile=password --encoding=UTF8 --locale=C --no-sync"
        self._run("initdb", *options.split())

    def _run(self, program: str, *arguments: str, check: bool = True) -> None:
        folder = programs()
        if folder is None:
            raise FileNotFoundError("Postgres is not installed: there is no initdb")
        command = [folder / program, "--pgdata", self._folder / "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, stdout=subprocess.DEVNULL, check=check, timeout=90)

    def start(self) -> None:
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", "--log", "log", "--options", options)

    def stop(self) -> None:
        """Stop as a crash would, without a checkpoint."""
        if (self._folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode", "immediate", check=False)

    def _url(self, database: str) -> str:
        return f"postgresql://truerisk:{self._password}@127.0.0.1:{self._port}/{database}"

    def create_database(self) -> str:
        """The URL of a new, empty database."""
        name = f"db_{secrets.token_hex(6)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)


@contextmanager
def cluster() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="truerisk-postgres-") as folder:
        postgres = Cluster(Path(folder))
        try:
            postgres.start()
            yield postgres
        finally:
            postgres.stop()
