"""Real servers and a real Postgres, shared by every test that needs them."""

import os

import pytest

from benchmarks import postgres as clusters
from benchmarks.server import running


@pytest.fixture(scope="session")
def postgres_installed():
    if clusters.programs() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Postgres is not installed: there is no initdb")


@pytest.fixture(scope="session")
def postgres(postgres_installed):
    with clusters.cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def create_database(request, tmp_path_factory):
    """Gives the URL of a new, empty database, of each kind in turn."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").create_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('store') / 'truerisk.db'}"


@pytest.fixture(scope="session")
def server():
    """A server with no keys, on SQLite. Do not create a key on it: that would lock it for every other test."""
    with running(workers=2) as server:
        yield server


@pytest.fixture
def client(server):
    with server.client() as client:
        yield client


@pytest.fixture(scope="session")
def keyed_server(create_database):
    """A server that needs keys, on each kind of database. `.client(workspace)` holds a new one."""
    with running(create_database(), workers=2, lease_seconds=5, drain_seconds=0) as server:
        server.key("first")
        yield server
