"""Two API replicas and two workers on a Postgres of their own. Whatever a test kills is started again after it."""

import pytest

from benchmarks.postgres import cluster
from benchmarks.server import Node, Server, until
from tests.workloads import LONG, busy_process, post


class Deployment:
    def __init__(self, postgres):
        self.postgres = postgres
        self.database_url = postgres.create_database()
        self.replicas = [self.start_replica(), self.start_replica()]
        self.workers = [self.start_worker(), self.start_worker()]

    def start_replica(self):
        # Replicas take no jobs, and compute directly whatever a caller waits for: the test picks the way.
        return Server(database_url=self.database_url, workers=1, lease_seconds=2, take_jobs=False, direct_seconds=60)

    def start_worker(self):
        return Node("worker", database_url=self.database_url, workers=1, lease_seconds=2)

    def heal(self):
        for nodes, start in ((self.replicas, self.start_replica), (self.workers, self.start_worker)):
            for index, node in enumerate(nodes):
                if node.process.poll() is not None:
                    node.stop()
                    nodes[index] = start()
        for node in self.replicas + self.workers:
            node.ready()

    def busy_worker(self):
        return until(lambda: next(filter(busy_process, self.workers), None), what="a worker to be busy")


@pytest.fixture(scope="module")
def started_deployment(postgres_installed):
    with cluster() as postgres:
        deployment = Deployment(postgres)
        try:
            yield deployment
        finally:
            for node in deployment.replicas + deployment.workers:
                node.stop(gently=False)


@pytest.fixture
def deployment(started_deployment):
    started_deployment.heal()
    return started_deployment


@pytest.fixture
def clients(deployment):
    """A client for each replica."""
    with deployment.replicas[0].client() as first, deployment.replicas[1].client() as second:
        yield first, second


@pytest.fixture(scope="module")
def undisturbed(started_deployment):
    """The result of LONG, computed by one process with nothing going wrong."""
    started_deployment.heal()
    with started_deployment.replicas[0].client() as client:
        run = post(client, LONG)
    assert run["status"] == "succeeded"
    return run["result"]
