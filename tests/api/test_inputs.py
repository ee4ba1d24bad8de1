import json

import pytest

from tests.workloads import TINY, assert_problem, pointers
from truerisk.api.inputs import seconds_to_wait
from truerisk.settings import Limits

JSON = {"Content-Type": "application/json"}


def with_member(text):
    return f"{json.dumps(TINY)[:-1]}, {text}}}".encode()


@pytest.mark.parametrize(
    ("member", "pointer"),
    [
        ('"seed": NaN', "/seed"),
        ('"seed": 1e999', "/seed"),
        ('"seed": true', "/seed"),
        ('"sead": 1', "/sead"),
        (r'"name": "\ud800"', "/name"),
        (r'"name": "a\u0000b"', "/name"),
        (r'"tags": {"a\u0000": "b"}', "/tags"),
        (r'"\ud800": 1', ""),
        ('"analysis": "risk"', ""),
        (f'"seed": {"9" * 5000}', ""),
        (f'"at": {"[" * 40}{"]" * 40}', ""),
        (f'"at": {"[" * 100_000}', ""),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_member_is_a_422_that_points_at_it(client, member, pointer):
    [first, *_] = pointers(client.post("/v1/runs", content=with_member(member), headers=JSON))
    assert first.startswith(pointer)


@pytest.mark.parametrize("body", ["[]", "null", "3", '"risk"', "{}"])
@pytest.mark.parametrize("path", ["/v1/runs", "/v1/samples"])
def test_a_body_of_the_wrong_shape_is_a_422(client, path, body):
    assert_problem(client.post(path, content=body, headers=JSON), 422)


def test_text_that_is_not_json_is_told_where_it_goes_wrong(client):
    assert_problem(client.post("/v1/runs", content="{\n\"analysis\": 'risk'}", headers=JSON), 400, "line 2, column 13")
    assert_problem(client.post("/v1/runs", content=b'{"name": "\xe9"}', headers=JSON), 400, "UTF-8")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_request_file_saved_by_windows_is_read(client, encoding):
    assert client.post("/v1/runs", content=json.dumps(TINY).encode(encoding), headers=JSON).status_code == 201


def test_a_bare_curl_is_told_which_header_to_add(client):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert_problem(
        client.post("/v1/runs", content=json.dumps(TINY), headers=form), 415, "Content-Type: application/json"
    )


@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_body_is_a_413(client, chunked):
    content = b" " * (Limits().max_body_bytes + 1)
    answer = client.post("/v1/runs", content=iter([content]) if chunked else content, headers=JSON)
    assert_problem(answer, 413, "max_body_bytes")


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=x", "cursor=x", "status=done", "tag=x", "color=red", "analysis=%00", "estimator=knnn"]
)
def test_a_bad_query_parameter_is_named(client, query):
    assert pointers(client.get(f"/v1/runs?{query}")) == [f"/{query.partition('=')[0]}"]


def test_usual_mistakes_are_told_what_would_work(client):
    assert_problem(client.get("/v1/runs?tag=homework"), 422, "key:value")
    assert_problem(client.post("/v1/runs/", json=TINY), 404, "slash")
    assert_problem(client.post("/v1/runs", json=TINY | {"estimator": "linear"}), 422, '{"kind": "linear"}')


def test_wrong_routes_and_methods_are_problems_too(api):
    for path in ("/v1/nothing", "/v1/runs/%00", "/v1/runs/%ff", "/v1/populations/%00"):
        assert_problem(api.get(path), 404)
    answer = api.put("/v1/runs")
    assert_problem(answer, 405)
    assert {"GET", "POST", "DELETE"} <= set(answer.headers["Allow"].split(", "))


@pytest.mark.parametrize(
    ("prefer", "seconds"),
    [(None, 5), ("wait=0", 0), ("Wait = 12", 12), ("wait=600", 60), ("respond-async", 0), ("respond-async, wait=3", 3)]
    + [(unreadable, 5) for unreadable in ("wait=soon", "wait=-1", "await=2")],
)
def test_prefer(prefer, seconds):
    assert seconds_to_wait(prefer, 5) == seconds
