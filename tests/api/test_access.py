import re

import httpx
import pytest

from benchmarks.server import SINE, until
from tests.api.routes import ROUTES
from tests.workloads import TINY, assert_problem, pointers, post, upload

OPEN = {"/healthz", "/readyz", "/metrics", "/shares/{token}/{name}.{format}"}
BODIES = {"PATCH": {"name": "taken"}, "POST": {"figures": ["fit"]}}


@pytest.fixture
def stranger(keyed_server):
    with keyed_server.client() as client:
        yield client


def test_every_route_refuses_a_stranger_and_a_wrong_key(stranger):
    for method, path in ROUTES:
        if path not in OPEN:
            for headers in ({}, {"Authorization": "Bearer tr_wrong"}, {"Authorization": "Basic !"}):
                answer = stranger.request(method, re.sub(r"{\w+}", "svg", path), headers=headers)
                assert_problem(answer, 401)
                assert answer.headers["WWW-Authenticate"] == "Bearer"


def test_no_route_shows_or_changes_another_workspace(api, neighbour):
    run, dataset = post(api, TINY | {"name": "secret", "tags": {"a": "b"}}), upload(api)
    api.put("/v1/populations/secret", json=SINE)
    api.put("/v1/estimators/secret", json=TINY["estimator"])
    share = api.post(f"/v1/runs/{run['id']}/shares", json={"figures": ["fit"]}).json()
    mine = {"run_id": run["id"], "dataset_id": dataset["id"], "share_id": share["id"], "format": "svg"}
    listings = ["/v1/runs", "/v1/datasets", "/v1/populations", "/v1/estimators", f"/v1/runs/{run['id']}/shares"]
    before = [api.get(path).json() for path in listings]
    for method, path in ROUTES:
        if path in OPEN or method == "PUT" or (method == "POST" and "{" not in path):
            continue
        target = path.format(**mine, name="fit" if "figures" in path else "secret")
        if path.startswith("/v1/comparison"):
            target += f"?run={run['id']}&run={run['id']}"
        answer = neighbour.request(method, target + "?tag=a:b" * (path == "/v1/runs"), json=BODIES.get(method))
        if target != path:
            assert answer.status_code == 404, (method, path, answer.text)
            assert method != "GET" or api.get(target).status_code in (200, 404)
        else:
            assert answer.status_code == 200, (method, path, answer.text)
            assert not any(word in answer.text for word in (run["id"], dataset["id"], "secret")), path
    on_theirs = TINY | {"population": None, "sample": {"dataset": dataset["id"], "target": "y"}}
    assert post(api, on_theirs | {"expires_in": 600})["status"] == "succeeded"
    assert pointers(neighbour.post("/v1/runs", json=on_theirs)) == ["/sample/dataset"]
    assert pointers(neighbour.post("/v1/runs", json=TINY | {"population": "secret"})) == ["/population"]
    assert pointers(neighbour.post("/v1/samples", json={"population": "secret", "n": 1})) == ["/population"]
    assert neighbour.put("/v1/populations/secret", json=SINE | {"mean": "0"}).status_code == 201
    api.delete("/v1/runs", params={"created_after": run["created_at"]})
    assert [api.get(path).json() for path in listings] == before


def test_a_browser_is_asked_for_the_key_which_then_only_reads(keyed_server, stranger):
    challenge = stranger.get("/v1/runs", headers={"Accept": "text/html,*/*"})
    assert challenge.headers["WWW-Authenticate"].startswith("Basic ")
    key = keyed_server.key("browser")
    for credentials in (("anyone", key), (key, "")):
        assert stranger.get("/v1/runs", auth=credentials).status_code == 200
        assert_problem(stranger.post("/v1/runs", json=TINY, auth=credentials), 401)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.com"},
        {"Host": "localhost.example.com"},
        {"Host": "["},
        {"Origin": "http://example.com"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
    ids=str,
)
def test_without_keys_a_foreign_request_is_refused(client, headers):
    for answer in (client.post("/v1/runs", json=TINY, headers=headers), client.get("/docs", headers=headers)):
        assert_problem(answer, 403, "truerisk keys create")


def test_without_keys_the_machine_is_served_under_any_of_its_names(client):
    for host in ("localhost:8000", "127.0.0.1", "[::1]:8000"):
        assert client.get("/v1/limits", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_with_keys_the_service_answers_under_any_host(api):
    assert api.get("/v1/limits", headers={"Host": "risk.example.com"}).status_code == 200


def test_a_share_opens_its_figures_and_nothing_else_until_it_is_revoked(keyed_server, api, stranger):
    run = post(api, TINY | {"analysis": "bias_variance", "replicates": 20})
    shared, other, *_ = run["links"]["figures"]
    path = f"{run['links']['self']}/shares"
    assert pointers(api.post(path, json={"figures": [shared, "nothing"]})) == ["/figures/1"]
    first, second = (api.post(path, json={"figures": [shared]}).json() for _ in range(2))
    url = first["urls"][shared]
    assert stranger.get(url).content == api.get(run["links"]["figures"][shared]).content
    assert stranger.get(url.replace(".svg", ".png")).headers["Content-Type"] == "image/png"
    token = httpx.URL(url).path.split("/")[2]
    for wrong in (url.replace(f"/{shared}.", f"/{other}."), url.replace(token, token[::-1])):
        assert_problem(stranger.get(wrong), 404)
    assert not stranger.get(url.replace(".svg", ".json")).is_success
    assert_problem(stranger.get(run["links"]["self"], headers={"Authorization": f"Bearer {token}"}), 401)
    assert [share["id"] for share in api.get(path).json()["items"]] == [second["id"], first["id"]]
    assert api.delete(f"{path}/{first['id']}").status_code == 204
    assert [stranger.get(share["urls"][shared]).status_code for share in (first, second)] == [404, 200]
    assert api.delete(path).status_code == 204
    assert_problem(stranger.get(second["urls"][shared]), 404)
    brief = api.post(path, json={"figures": [shared], "expires_in": 1}).json()
    until(lambda: stranger.get(brief["urls"][shared]).status_code == 404)
    assert token not in keyed_server.log


def test_the_log_has_request_and_run_ids_and_no_key(keyed_server, api):
    key = api.headers["Authorization"].split()[1]
    answer = api.post("/v1/runs", json=TINY, headers={"X-Request-ID": "trace-7"})
    assert answer.headers["X-Request-ID"] == "trace-7"
    api.get(f"/v1/runs/{key}", params={"key": key})
    last = api.get(f"/{key}", headers={"X-Request-ID": "two words"}).headers["X-Request-ID"]
    keyed_server.logged(f"request={last} GET")
    assert re.search(f"request=trace-7 POST /v1/runs status=201 .* run={answer.json()['id']}", keyed_server.log)
    assert key[-20:] not in keyed_server.log
