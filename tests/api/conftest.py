import secrets

import pytest


@pytest.fixture
def api(keyed_server):
    """A client for a new, empty workspace. Its unfinished runs are deleted afterwards."""
    with keyed_server.client(secrets.token_hex(4)) as client:
        yield client
        client.delete("/v1/runs", params={"status": ["queued", "running"]})


@pytest.fixture
def neighbour(keyed_server):
    """A client for another workspace on the same server."""
    with keyed_server.client(secrets.token_hex(4)) as client:
        yield client
