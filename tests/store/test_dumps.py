"""What was stored once can still be read through the API."""

import json

import pytest

from benchmarks.server import running
from tests.store import dump as dumps
from tests.workloads import post


@pytest.mark.parametrize("path", sorted(dumps.FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_everything_in_a_dump_is_served(create_database, path):
    dump, url = json.loads(path.read_text()), create_database()
    dumps.load(dump, url)
    rows = dump["tables"]
    with running(url, workers=1, take_jobs=False) as server, server.client() as client:

        def get(path, **parameters):
            answer = client.get(path, params=parameters)
            assert answer.status_code == 200, (path, answer.text)
            return answer

        assert get(dump["shared_path"]).headers["Content-Type"].startswith("image/svg+xml")
        client.headers["Authorization"] = f"Bearer {dump['key']}"
        assert {run["id"] for run in get("/v1/runs").json()["items"]} == {row["id"] for row in rows["runs"]}
        assert len(get("/v1/runs", tag="course:stat-101").json()["items"]) == 1
        for row in rows["definitions"]:
            assert get(f"/v1/{row['role']}s/{row['name']}").json() == json.loads(row["definition"])
        for row in rows["datasets"]:
            assert get(f"/v1/datasets/{row['id']}").json().items() >= json.loads(row["summary"]).items()
        for row in rows["runs"]:
            run = get(f"/v1/runs/{row['id']}").json()
            assert (run["status"], run["request"]) == (row["status"], json.loads(row["request"]))
            assert run["result"] == json.loads(row["result"] or "null")
            if run["status"] == "succeeded":
                get(run["links"]["csv"])
                get(run["links"]["report"])
                for figure in run["links"]["figures"].values():
                    get(figure.replace(".svg", ".json"))
                get("/v1/comparison", run=[run["id"], rows["runs"][0]["id"]])
            if "dataset" in (run["request"].get("sample") or {}):
                risks = [r["result"]["metrics"]["empirical_risk"]["value"] for r in (run, post(client, run["request"]))]
                assert risks[0] == pytest.approx(risks[1])


def test_the_dumps_hold_every_analysis(client):
    schema = client.get("/openapi.json").json()["paths"]["/v1/runs"]["post"]["requestBody"]["content"]
    stored = [row for path in dumps.FOLDER.glob("*.json") for row in json.loads(path.read_text())["tables"]["runs"]]
    succeeded = {row["analysis"] for row in stored if row["status"] == "succeeded"}
    assert succeeded == set(schema["application/json"]["schema"]["discriminator"]["mapping"])
