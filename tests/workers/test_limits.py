"""The limits on time, memory and unfinished runs, and fairness, on a small server with one process."""

import pytest

from benchmarks.server import SINE, running
from tests.workloads import AT_ONCE, ENDLESS, SWEEP, TINY, assert_problem, ended, post, started

LIMITS = {
    "max_run_seconds": 4,
    "max_memory_mb": 700,
    "max_unfinished_runs": 12,
    "max_n": 4_000_000,
    "max_upload_bytes": 100,
}


@pytest.fixture(scope="module")
def small_server():
    with running(workers=1, drain_seconds=0, **LIMITS) as server:
        yield server


@pytest.fixture
def api(small_server, request):
    with small_server.client(request.node.name) as client:
        yield client
        client.delete("/v1/runs?status=queued&status=running")


def test_limits_are_set_by_variables_listed_and_enforced(api):
    assert api.get("/v1/limits").json().items() >= LIMITS.items()
    assert_problem(api.post("/v1/runs", json=TINY | {"sample": {"n": 4_000_001}}), 422, "the limit is 4,000,000")
    assert_problem(api.post("/v1/datasets", files={"file": ("a.csv", b"1\n" * 51)}), 413, "max_upload_bytes")


def test_a_run_that_passes_its_time_fails_and_says_so(api):
    run = ended(api, post(api, ENDLESS, AT_ONCE))
    assert run["status"] == "failed"
    assert "max_run_seconds" in run["error"]["detail"]


def test_a_run_that_passes_its_memory_fails_and_says_so(api):
    wide = SINE | {"features": [{"name": "x", "distribution": "normal", "count": 45}], "mean": "x1"}
    request = TINY | {"population": wide, "estimator": {"kind": "linear"}, "sample": {"n": 2_000_000}}
    run = ended(api, post(api, request))
    assert run["status"] == "failed"
    assert "max_memory_mb" in run["error"]["detail"]
    assert post(api, TINY)["status"] == "succeeded"


def test_a_full_workspace_gets_429_and_starves_no_other(small_server, api):
    flood = [post(api, ENDLESS, AT_ONCE) for _ in range(LIMITS["max_unfinished_runs"])]
    refused = api.post("/v1/runs", json=ENDLESS, headers=AT_ONCE)
    assert_problem(refused, 429, "max_unfinished_runs")
    assert int(refused.headers["Retry-After"]) > 0
    started(api, flood[0])
    with small_server.client("other") as other:
        assert ended(other, post(other, SWEEP | {"replicates": 2}, AT_ONCE))["status"] == "succeeded"
    assert api.get(flood[-1]["links"]["self"]).json()["status"] == "queued"
    api.post(flood[-1]["links"]["cancel"])
    assert api.post("/v1/runs", json=ENDLESS, headers=AT_ONCE).status_code == 201
