import pickle
import re
import subprocess
import sys
import uuid
from pathlib import Path

import httpx
import numpy as np
import pytest

from benchmarks.server import SINE
from truerisk.client import Client, Estimate, Problem, RunFailed

WILD = {
    "analysis": "risk",
    "population": {"kind": "regression", "features": [{"name": "x", "distribution": "uniform"}], "mean": "0"},
    "estimator": {"kind": "formula", "formula": "6*x*(x-1)"},
    "sample": {"rows": [{"x": 0, "y": 0}, {"x": 1, "y": 0}]},
}
KNN = {"analysis": "bias_variance", "population": SINE, "estimator": {"kind": "knn", "k": 5}, "sample": {"n": 50}}
LONG = KNN | {"sample": {"n": 1000}, "replicates": 500_000}


class Flaky(httpx.HTTPTransport):
    """Meets each mishap in turn: an exception loses the real answer, and a response stands in for the request."""

    def __init__(self, *mishaps):
        super().__init__()
        self.mishaps = list(mishaps)

    def handle_request(self, request):
        mishap = self.mishaps.pop(0) if self.mishaps else None
        if isinstance(mishap, httpx.Response):
            return mishap
        response = super().handle_request(request)
        if mishap is not None:
            response.close()
            raise mishap
        return response


@pytest.fixture
def service(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def tags():
    return {"test": uuid.uuid4().hex}


def test_a_run_gives_typed_metrics(service):
    run = service.run(WILD)
    assert run.metrics["population_risk"] == Estimate(pytest.approx(1.2), 0.0, "exact")
    assert service.get(run.id).document == run.document


def test_numpy_values_and_ranges_can_be_posted(service):
    run = service.run(KNN | {"replicates": np.int64(4), "sweep": {"parameter": "k", "values": range(1, 4)}})
    assert [point["value"] for point in run.result["sweep"]["points"]] == [1, 2, 3]


def test_a_refusal_is_raised_with_its_pointers(service):
    with pytest.raises(Problem) as raised:
        service.run(KNN | {"estimator": {"kind": "knn", "k": 99}})
    problem = pickle.loads(pickle.dumps(raised.value))
    assert problem.status == 422
    assert "99" in problem.errors["/estimator/k"]
    assert str(problem).startswith("/estimator/k: ")


def test_a_timeout_leaves_the_run_going_and_a_cancelled_one_raises(service):
    run, seen = service.submit(LONG), []
    try:
        with pytest.raises(TimeoutError, match=run.id):
            service.wait(run, timeout=0.2, on_progress=lambda *blocks: seen.append(blocks))
        assert not service.get(run).is_finished
    finally:
        service.cancel(run)
    assert all(completed < total for completed, total in seen) and seen
    with pytest.raises(RunFailed, match="cancelled") as raised:
        service.wait(run.id)
    assert pickle.loads(pickle.dumps(raised.value)).run.id == run.id


def test_a_list_is_followed_across_pages(service, tags):
    ids = [service.run(WILD | {"tags": tags}).id for _ in range(5)]
    assert [run.id for run in service.runs(tags=tags, limit=2)] == ids[::-1]
    service.delete(ids[0])
    assert len(list(service.runs(tags=tags))) == 4


def test_a_lost_answer_and_an_outage_make_one_run(server, tags):
    outage = httpx.Response(503, headers={"Retry-After": "0"})
    with Client(server.url, transport=Flaky(httpx.ReadError("lost"), outage)) as client:
        run = client.run(WILD | {"tags": tags})
        assert [found.id for found in client.runs(tags=tags)] == [run.id]


def test_retries_end(server):
    busy = [httpx.Response(429, headers={"Retry-After": "0"}) for _ in range(3)]
    with Client(server.url, transport=Flaky(*busy), retries=2) as client, pytest.raises(Problem, match="429"):
        client.run(WILD)


def test_an_upload_whose_answer_was_lost_is_not_repeated(server):
    name = uuid.uuid4().hex
    with Client(server.url, transport=Flaky(httpx.ReadError("lost"))) as client:
        with pytest.raises(httpx.ReadError):
            client.upload(b"x,y\n1,2\n", name=name)
        assert [dataset.document["name"] for dataset in client.datasets()].count(name) == 1


def test_an_upload_takes_options_and_feeds_a_run(service, tmp_path):
    path = tmp_path / "données.csv"
    path.write_text("zone,y\n1,2\n1,4\n2,10\n2,-99\n")
    dataset = service.upload(path, types={"zone": "category"}, missing_values=[-99])
    sample = {"dataset": dataset.id, "target": "y"}
    run = service.run({"analysis": "risk", "estimator": {"kind": "linear"}, "sample": sample})
    assert (dataset.rows, dataset.document["name"]) == (4, "données.csv")
    assert run.metrics["empirical_risk"].value == pytest.approx(2 / 3)
    service.delete(dataset)
    assert dataset.id not in [found.id for found in service.datasets()]


def test_an_answer_is_judged_by_tolerance_and_error():
    estimate = Estimate(1.0, 0.01, "monte_carlo")
    assert estimate.agrees_with(1.049, tolerance=0.01)
    assert not estimate.agrees_with(1.051, tolerance=0.01)
    assert not estimate.agrees_with(float("nan"))
    with pytest.raises(ValueError, match="does not settle"):
        Estimate(1.0, None, "monte_carlo", "It does not settle.").agrees_with(1.0)


def test_the_client_imports_nothing_heavy():
    code = "import sys, truerisk.client; assert not {'numpy', 'pydantic', 'sqlalchemy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


MANUAL = (Path(__file__).parents[1] / "docs" / "client.md").read_text()


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL), ids=["compare", "teaching"])
def test_the_manuals_python_examples_run(code, server, monkeypatch):
    monkeypatch.setenv("TRUERISK_URL", server.url)
    names = {}
    exec(code, names)
    names["client"].close()
