"""Requests of known size, and the calls that tests of the service make most."""

import time

from benchmarks.server import KNN_SWEEP, SINE, until
from truerisk.core.sampling import SampleRequest

AT_ONCE = {"Prefer": "respond-async"}
PATIENTLY = {"Prefer": "wait=60"}

TINY = {"analysis": "risk", "population": SINE, "estimator": {"kind": "polynomial", "degree": 3}, "sample": {"n": 20}}
SWEEP = KNN_SWEEP | {"replicates": 100}
# Quick enough for each process to go from checking it to its part.
BRIEF = TINY | {"analysis": "bias_variance"}
# A few seconds of work, in many blocks.
LONG = SWEEP | {"replicates": 4_000}
# Minutes of work: it ends only when a test ends it.
ENDLESS = SWEEP | {"replicates": 400_000}
# Its formula is undefined at one row of a late replicate and nowhere else, so only computing finds out.
_LATE_X = SampleRequest(population=SINE, n=1).population.draw(1, 0, [150]).x.item()
FAILING = TINY | {
    "analysis": "bias_variance",
    "estimator": {"kind": "formula", "formula": f"sqrt(abs(x - {_LATE_X!r}) - 1e-12)"},
}
ROWS = b"x,y\n" + b"".join(b"%d,%d\n" % (x, x * x % 7) for x in range(30))


def post(client, request, headers=PATIENTLY):
    answer = client.post("/v1/runs", json=request, headers=headers)
    assert answer.status_code == 201, answer.text
    return answer.json()


def ended(client, run):
    answer = client.get(f"/v1/runs/{run['id']}", headers=PATIENTLY)
    assert answer.status_code == 200, answer.text
    assert answer.json()["finished_at"], answer.text
    return answer.json()


def started(client, run):
    until(lambda: client.get(f"/v1/runs/{run['id']}").json()["status"] != "queued", what="the run to start")
    return run


def upload(client, content=ROWS, **fields):
    answer = client.post("/v1/datasets", files={"file": ("rows.csv", content)}, data=fields)
    assert answer.status_code == 201, answer.text
    return answer.json()


def assert_problem(answer, status, *words):
    assert (answer.status_code, answer.headers["content-type"]) == (status, "application/problem+json"), answer.text
    assert answer.json()["status"] == status
    for word in words:
        assert word in answer.json()["detail"], answer.text


def pointers(answer):
    assert_problem(answer, 422)
    return [error["pointer"] for error in answer.json()["errors"]]


def busy_process(node):
    """The id of a compute process of the node that is using the processor, if there is one."""
    before = {member.pid: member.processor_seconds for member in node.compute_processes()}
    time.sleep(0.1)
    busy = (m.pid for m in node.compute_processes() if m.processor_seconds - before.get(m.pid, 0) >= 0.01)
    return next(busy, None)
