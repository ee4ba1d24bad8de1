from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.server import until
from tests.workloads import (
    AT_ONCE,
    BRIEF,
    ENDLESS,
    FAILING,
    SWEEP,
    TINY,
    assert_problem,
    ended,
    pointers,
    post,
    started,
    upload,
)
from truerisk.api.run_documents import Run, RunPage

WILD = {
    "analysis": "risk",
    "population": {"kind": "regression", "features": [{"name": "x", "distribution": "uniform"}], "mean": "0"},
    "estimator": {"kind": "formula", "formula": "6*x*(x-1)"},
    "sample": {"rows": [{"x": 0, "y": 0}, {"x": 1, "y": 0}]},
}


def ids(api, **parameters):
    answer = api.get("/v1/runs", params=parameters)
    return [item.id for item in RunPage.model_validate(answer.json()).items]


def test_a_run_is_answered_stored_and_served_again_byte_for_byte(api):
    posted = api.post("/v1/runs", json=WILD | {"name": 'é "quoted"', "tags": {"course": "stat-101"}})
    run = posted.json()
    assert (posted.status_code, run["status"], run["name"]) == (201, "succeeded", 'é "quoted"')
    assert run["result"]["metrics"]["population_risk"]["value"] == pytest.approx(36 / 30)
    assert run["progress"]["completed"] == run["progress"]["total"] >= 1
    assert api.get(posted.headers["Location"]).content == posted.content
    assert set(run) == set(Run.model_validate(run).model_fields_set)


@pytest.mark.parametrize(
    "request_", [TINY, BRIEF, SWEEP, SWEEP | {"replicates": 500}], ids=["tiny", "brief", "spread", "many jobs"]
)
def test_the_queue_and_the_direct_way_give_the_same_result(api, request_):
    direct = post(api, request_)
    queued = post(api, direct["request"], AT_ONCE)
    assert (queued["status"], queued["result"]) == ("queued", None)
    assert direct["status"] == "succeeded"
    assert ended(api, queued)["result"] == direct["result"]


def test_a_wait_that_runs_out_gives_the_unfinished_run_which_shows_progress_and_can_be_cancelled(api):
    run = post(api, ENDLESS, {"Prefer": "wait=0.1"})
    assert run["status"] in ("queued", "running")
    until(lambda: api.get(run["links"]["self"]).json()["progress"]["completed"])
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(ended, api, run)
        cancelled = api.post(run["links"]["cancel"]).json()
        assert waiting.result() == cancelled
    assert (cancelled["status"], cancelled["result"]) == ("cancelled", None)
    assert api.post(run["links"]["cancel"]).json() == cancelled


def test_a_finished_run_cannot_be_cancelled(api):
    assert_problem(api.post(f"/v1/runs/{post(api, TINY)['id']}/cancel"), 409, "already succeeded")


@pytest.mark.parametrize("headers", [{}, AT_ONCE], ids=["direct", "queued"])
def test_a_run_that_fails_while_computing_says_why(api, headers):
    run = ended(api, post(api, FAILING, headers))
    assert (run["status"], run["result"]) == ("failed", None)
    assert "no finite value at x = " in run["error"]["detail"]


def test_a_refused_request_stores_nothing(api):
    assert pointers(api.post("/v1/runs", json=TINY | {"estimator": {"kind": "knn", "k": 21}})) == ["/estimator/k"]
    assert ids(api) == []


def test_a_retry_gives_the_same_run_whatever_the_order_of_keys(api, neighbour):
    key = {"Idempotency-Key": "homework-1"}
    first = post(api, TINY, key)
    retry = api.post("/v1/runs", json=dict(reversed(TINY.items())), headers=key)
    assert (retry.status_code, retry.json()) == (200, first)
    assert_problem(api.post("/v1/runs", json=TINY | {"seed": 1}, headers=key), 422, "Idempotency-Key")
    assert post(neighbour, TINY, key)["id"] != first["id"]
    assert ids(api) == [first["id"]]


def test_lists_filter_and_page_newest_first(api):
    knn = TINY | {"estimator": {"kind": "knn", "k": 3}}
    a = post(api, TINY | {"tags": {"course": "x:1", "week": "1"}})
    b = post(api, knn | {"tags": {"course": "x:1"}})
    c = post(api, knn | {"analysis": "bias_variance", "replicates": 20})
    d = api.post(post(api, ENDLESS, AT_ONCE)["links"]["cancel"]).json()
    for parameters, expected in [
        ({}, [d, c, b, a]),
        ({"status": "cancelled"}, [d]),
        ({"status": ["cancelled", "succeeded"]}, [d, c, b, a]),
        ({"analysis": "risk"}, [b, a]),
        ({"estimator": "knn", "status": "succeeded"}, [c, b]),
        ({"tag": "course:x:1"}, [b, a]),
        ({"tag": ["course:x:1", "week:1"]}, [a]),
        ({"tag": "course:x"}, []),
        ({"created_after": a["created_at"], "created_before": d["created_at"]}, [c, b]),
        ({"created_after": "0001-01-01", "created_before": "9999-12-31T23:59:59-10:00"}, [d, c, b, a]),
        ({"tag": "course:x:1", "cursor": b["id"]}, [a]),
    ]:
        assert ids(api, **parameters) == [run["id"] for run in expected], parameters
    first = api.get("/v1/runs", params={"limit": 2}).json()
    last = api.get("/v1/runs", params={"limit": 2, "cursor": first["next_cursor"]}).json()
    assert ([run["id"] for run in last["items"]], last["next_cursor"]) == ([b["id"], a["id"]], None)
    assert last["items"][1]["result"] == {"metrics": a["result"]["metrics"]}


def test_a_patch_changes_only_what_it_names(api):
    run = post(api, TINY | {"name": "old", "tags": {"week": "1"}})
    path = run["links"]["self"]
    assert api.patch(path, json={"tags": {"week": "2"}}).json() == run | {"tags": {"week": "2"}}
    assert api.patch(path, json={"name": None}).json() == run | {"name": None, "tags": {"week": "2"}}
    assert (ids(api, tag="week:1"), ids(api, tag="week:2")) == ([], [run["id"]])
    assert pointers(api.patch(path, json={"status": "failed"})) == ["/status"]


def test_deleting_a_running_run_ends_its_waiters(api):
    run = started(api, post(api, ENDLESS, AT_ONCE))
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(api.get, run["links"]["self"], headers={"Prefer": "wait=60"})
        assert api.delete(run["links"]["self"]).status_code == 204
        assert_problem(waiting.result(), 404)
    assert_problem(api.delete(run["links"]["self"]), 404)


def test_bulk_delete_needs_a_filter_and_can_be_tried_first(api, neighbour):
    tagged = TINY | {"tags": {"term": "spring"}}
    kept, theirs = post(api, TINY), post(neighbour, tagged)
    for _ in range(2):
        post(api, tagged)
    for query in ("", "?dry_run=false", "?tags=term:spring", "?tag=", "?analysis=", "?tag=term:spring&dryrun=true"):
        assert_problem(api.delete(f"/v1/runs{query}"), 422)
    assert api.delete("/v1/runs?tag=term:spring&dry_run=true").json() == {"deleted": 2, "dry_run": True}
    assert api.delete("/v1/runs?tag=term:spring").json() == {"deleted": 2, "dry_run": False}
    assert (ids(api), ids(neighbour)) == ([kept["id"]], [theirs["id"]])


def test_an_expired_run_is_gone_and_frees_its_idempotency_key(api):
    key, brief = {"Idempotency-Key": "slider"}, TINY | {"expires_in": 1}
    run = post(api, brief, key)
    assert run["expires_at"] > run["created_at"]
    until(lambda: api.get(run["links"]["self"]).status_code == 404)
    assert ids(api) == []
    assert post(api, brief, key)["id"] != run["id"]


def test_a_comparison_ranks_paired_runs(api):
    base = TINY | {"analysis": "bias_variance", "sample": {"n": 100}, "replicates": 40}
    line, cubic = (post(api, base | {"estimator": {"kind": "polynomial", "degree": degree}}) for degree in (1, 3))
    comparison = api.get("/v1/comparison", params={"run": [line["id"], cubic["id"]]}).json()
    assert (comparison["paired"], comparison["ranking"]) == (True, [cubic["id"], line["id"]])
    risks = [run["result"]["metrics"]["population_risk"]["value"] for run in (line, cubic)]
    assert comparison["differences"][0]["metrics"]["population_risk"]["value"] == pytest.approx(risks[1] - risks[0])
    assert pointers(api.get("/v1/comparison", params={"run": line["id"]})) == ["/run"]
    unfinished = post(api, ENDLESS, AT_ONCE)
    assert_problem(api.get("/v1/comparison", params={"run": [line["id"], unfinished["id"]]}), 409, "no result")


def test_a_burst_is_answered_in_full(api):
    with ThreadPoolExecutor(60) as threads:
        runs = list(threads.map(lambda seed: post(api, TINY | {"seed": seed}), range(60)))
    assert [(run["status"], run["request"]["seed"]) for run in runs] == [("succeeded", seed) for seed in range(60)]
    assert sorted(ids(api, limit=100)) == sorted(run["id"] for run in runs)


def test_brief_runs_that_compete_for_processes_each_get_their_own_result(api):
    bodies = [BRIEF | {"seed": seed % 5} for seed in range(40)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda body: post(api, body)["result"], bodies))
    assert results == [post(api, body)["result"] for body in bodies[:5]] * 8


def test_data_sets_used_in_turn_are_never_mixed_up(api):
    ids = [upload(api, b"x,y\n0,0\n1,%d\n" % (2 * each))["id"] for each in range(5)]
    for each in [0, 1, 2, 3, 4, 0, 4, 2]:
        sample = {"dataset": ids[each], "target": "y"}
        run = post(api, {"analysis": "risk", "estimator": {"kind": "constant"}, "sample": sample})
        assert run["result"]["metrics"]["empirical_risk"]["value"] == each**2
