"""Real servers and a real Postgres, shared by every test that needs them."""

import pytest

from benchmarks import postgres as clusters
from benchmarks.server import running


@pytest.fixture(scope="session")
def postgres_installed():
    if clusters.programs() is None:
        pytest.skip("Postgres is not installed: there is no initdb")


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
def keyed_on_sqlite():
    yield from _keyed(None)


@pytest.fixture(scope="session")
def keyed_on_postgres(postgres):
    yield from _keyed(postgres.create_database())


def _keyed(database_url):
    with running(database_url, workers=2, drain_seconds=0) as server:
        server.key("first")
        yield server


# A parameter on the session's own fixtures would start a server anew for each test file.
@pytest.fixture(params=["sqlite", "postgres"])
def keyed_server(request):
    """A server that needs keys, on each kind of database. `.client(workspace)` holds a new one."""
    return request.getfixturevalue(f"keyed_on_{request.param}")
