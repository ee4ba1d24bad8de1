"""Samples, named definitions, data sets and the catalogue."""

import csv

import pytest

from benchmarks.server import SINE
from tests.workloads import AT_ONCE, SWEEP, TINY, assert_problem, ended, pointers, post, upload
from truerisk.core.catalogue import EXAMPLES, POPULATIONS
from truerisk.settings import Limits


def test_a_sample_is_what_a_risk_run_trains_on(client):
    rows = client.post("/v1/samples", json={"population": SINE, "n": 20, "seed": 7}).json()["rows"]
    drawn, given = (post(client, TINY | {"seed": 7, "sample": sample}) for sample in ({"n": 20}, {"rows": rows}))
    assert given["result"]["metrics"]["population_risk"] == pytest.approx(drawn["result"]["metrics"]["population_risk"])


def test_a_sample_as_csv_has_the_same_rows(client):
    request = {"population": SINE, "n": 5}
    answer = client.post("/v1/samples", json=request, headers={"Accept": "application/json;q=0.5, text/csv"})
    assert answer.headers["Content-Type"].startswith("text/csv")
    rows = csv.DictReader(answer.content.decode("utf-8-sig").splitlines())
    expected = client.post("/v1/samples", json=request).json()["rows"]
    assert [{name: float(cell) for name, cell in row.items()} for row in rows] == expected


def test_a_run_keeps_its_own_copy_of_a_named_definition(api):
    assert api.put("/v1/populations/mine", json=SINE).status_code == 201
    assert api.put("/v1/estimators/third", json=TINY["estimator"]).status_code == 201
    named = post(api, TINY | {"population": "mine", "estimator": "third"})
    spelt_out = post(api, TINY)
    assert (named["request"], named["result"]) == (spelt_out["request"], spelt_out["result"])
    assert api.put("/v1/populations/mine", json=SINE | {"mean": "x"}).status_code == 200
    assert api.get("/v1/populations/mine").json() == SINE | {"mean": "x"}
    assert api.delete("/v1/populations/mine").status_code == 204
    assert_problem(api.get("/v1/populations/mine"), 404)
    assert api.get(named["links"]["self"]).json() == named


def test_a_name_works_inside_a_threshold_and_a_stored_estimator_can_leave_out_what_is_swept(api):
    api.put("/v1/populations/mine", json=SINE)
    split = {"kind": "threshold", "population": "mine", "cutoff": 0, "classes": {"below": "low", "above": "high"}}
    assert api.put("/v1/populations/split", json=split).json()["population"] == SINE
    rows = api.post("/v1/samples", json={"population": split, "n": 50}).json()["rows"]
    assert {row["y"] for row in rows} == {"low", "high"}
    assert api.put("/v1/estimators/neighbours", json={"kind": "knn"}).status_code == 201
    assert post(api, SWEEP | {"estimator": "neighbours", "replicates": 2})["status"] == "succeeded"


def test_faults_in_a_named_definition_point_at_the_name(api):
    api.put("/v1/estimators/wide", json={"kind": "knn", "k": 21})
    answer = api.post("/v1/runs", json=TINY | {"estimator": "wide"})
    assert pointers(answer) == ["/estimator"]
    assert_problem(answer, 422, "'wide'", "/k", "21")
    assert_problem(api.post("/v1/runs", json=TINY | {"estimator": "wde"}), 422, "did you mean 'wide'")
    assert pointers(api.post("/v1/runs", json=TINY | {"population": "\x00"})) == ["/population"]
    assert pointers(api.put("/v1/populations/broken", json=SINE | {"mean": "sin(z)"})) == ["/mean"]
    assert pointers(api.put("/v1/populations/two words", json=SINE)) == ["/name"]


def test_built_in_populations_are_listed_beside_stored_ones_and_read_only(api):
    name = next(iter(POPULATIONS))
    assert_problem(api.put(f"/v1/populations/{name}", json=SINE), 409, "read-only")
    assert_problem(api.delete(f"/v1/populations/{name}"), 409, "read-only")
    assert api.get(f"/v1/populations/{name}").json() == POPULATIONS[name]
    api.put("/v1/populations/mine", json=SINE)
    listed, cursor = [], ""
    while cursor is not None:
        page = api.get("/v1/populations", params={"limit": 3, "cursor": cursor}).json()
        listed += [(item["name"], item["built_in"]) for item in page["items"]]
        cursor = page["next_cursor"]
    assert listed == sorted([("mine", False), *((name, True) for name in POPULATIONS)])


def on_dataset(dataset, **changes):
    sample = {"dataset": dataset["id"], "target": "y"}
    return {"analysis": "risk", "estimator": {"kind": "linear"}, "sample": sample} | changes


def test_a_data_set_is_stored_used_and_deleted(api):
    dataset = upload(api, b"x,y\n0,1\n1,3\n2,5\n3,-99\n4,-98\n", missing_values=["-99", "-98"])
    assert (dataset["name"], dataset["rows"], dataset["columns"][1]["missing"]) == ("rows.csv", 5, 2)
    path = f"/v1/datasets/{dataset['id']}"
    assert api.get(path).json() == dataset
    newer = upload(api)
    first = api.get("/v1/datasets", params={"limit": 1}).json()
    assert first["items"] == [newer]
    assert api.get("/v1/datasets", params={"cursor": first["next_cursor"]}).json()["items"] == [dataset]
    run = post(api, on_dataset(dataset))
    assert (run["result"]["interpolates"], run["result"]["sample"]) == (True, {"n": 3, "dropped": 2})
    assert ended(api, post(api, on_dataset(dataset), AT_ONCE))["result"] == run["result"]
    assert api.delete(path).status_code == 204
    assert_problem(api.get(path), 404)
    assert pointers(api.post("/v1/runs", json=on_dataset(dataset))) == ["/sample/dataset"]
    assert api.get(run["links"]["self"]).json() == run


def test_a_file_of_megabytes_is_stored_whole(api):
    dataset = upload(api, b"x,y\n" + b"".join(b"%d.1,%d.2\n" % (x, 2 * x) for x in range(100_000)))
    run = post(api, on_dataset(dataset))
    assert (run["result"]["interpolates"], run["result"]["sample"]["n"]) == (True, 100_000)


def test_a_data_set_that_an_unfinished_run_needs_cannot_be_deleted(api):
    dataset = upload(api)
    run = post(api, on_dataset(dataset, analysis="bias_variance", replicates=1_000_000), AT_ONCE)
    assert_problem(api.delete(f"/v1/datasets/{dataset['id']}"), 409)
    api.post(run["links"]["cancel"])
    assert api.delete(f"/v1/datasets/{dataset['id']}").status_code == 204


def test_a_bad_upload_names_its_cause(client):
    file = {"file": ("rows.csv", b"x,y\n1,2\n")}
    assert_problem(client.post("/v1/datasets", content=b"x,y\n1,2\n"), 415, "-F file=@")
    assert pointers(client.post("/v1/datasets", files={"data": file["file"]})) == ["/file"]
    assert pointers(client.post("/v1/datasets", files={"file": (None, "rows.csv")})) == ["/file"]
    assert pointers(client.post("/v1/datasets", files={"file": ("empty.csv", b"")})) == ["/file"]
    assert pointers(client.post("/v1/datasets", files=file, data={"colour": "red"})) == ["/colour"]
    assert_problem(client.post("/v1/datasets", content=b"x", headers={"Content-Type": "multipart/form-data"}), 400)


def test_the_catalogue(client):
    examples = client.get("/v1/examples").json()["items"]
    assert [(example["name"], example["request"]) for example in examples] == [
        (n, e.request) for n, e in EXAMPLES.items()
    ]
    assert {"knn", "linear", "polynomial"} <= {method["kind"] for method in client.get("/v1/methods").json()["items"]}
    assert client.get("/v1/limits").json() == Limits().model_dump()
