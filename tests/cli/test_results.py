import json
import os
import re
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks.postgres import free_port
from benchmarks.server import SINE, environment, until
from truerisk.cli import app

KNN = {"analysis": "bias_variance", "population": SINE, "estimator": {"kind": "knn", "k": 5}, "sample": {"n": 50}}
LONG = KNN | {"sample": {"n": 1000}, "replicates": 500_000}
COMMAND = [sys.executable, "-m", "truerisk"]
DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def truerisk(server):
    def invoke(*arguments, request=None, status=0):
        text = None if request is None else json.dumps(request)
        outcome = CliRunner().invoke(app, [*map(str, arguments)], text, {"TRUERISK_URL": server.url}, False)
        assert outcome.exit_code == status, outcome.output
        return outcome

    return invoke


def test_the_table_shows_the_numbers_of_the_json(truerisk):
    request = KNN | {"sweep": {"parameter": "k", "values": [1, 5, 40]}}
    table = truerisk("run", request=request).stdout
    result = json.loads(truerisk("run", "-", "--json", request=request).stdout)["result"]
    for name, estimate in result["metrics"].items():
        shown = float(re.search(rf"^ *{name} +([-\d.e]+)", table, re.MULTILINE)[1])
        assert shown == pytest.approx(estimate["value"], abs=estimate["std_error"] / 10, rel=1e-5)
    assert f"is at k = {result['sweep']['best']}" in table


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_request_file_is_read_as_people_save_it(truerisk, tmp_path, encoding):
    path = tmp_path / "request.json"
    path.write_text(json.dumps(KNN | {"name": "Zürich"}, ensure_ascii=False), encoding)
    run = json.loads(truerisk("run", path, "--json", "--seed", 7).stdout)
    assert (run["name"], run["request"]["seed"]) == ("Zürich", 7)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b'{"analysis": "risk",\n}', "line"), (b"[]", "one JSON object"), (b'{"name": "\xe9"}', "UTF-8"), (b"", "JSON")],
)
def test_a_broken_request_file_is_named_with_the_cause(truerisk, tmp_path, content, cause):
    (tmp_path / "broken.json").write_bytes(content)
    message = truerisk("run", tmp_path / "broken.json", status=1).stderr
    assert "broken.json" in message and cause in message


def test_a_refusal_names_the_field(truerisk):
    outcome = truerisk("run", request=KNN | {"estimator": {"kind": "knn", "k": 99}}, status=1)
    assert outcome.stderr.startswith("/estimator/k: ") and not outcome.stdout


def test_an_example_is_listed_printed_and_run_with_its_figures(truerisk, tmp_path):
    example = json.loads(truerisk("examples", "--json").stdout)["items"][0]
    assert example["name"] in truerisk("examples").stdout
    assert json.loads(truerisk("examples", example["name"]).stdout) == example["request"]
    run = json.loads(truerisk("run", example["name"], "--json", "--figures", tmp_path / "new").stdout)
    saved = {path.stem: path.read_text() for path in (tmp_path / "new").glob("*.svg")}
    assert saved and saved.keys() == run["links"]["figures"].keys()
    assert all("<svg" in figure for figure in saved.values())
    assert f"Did you mean {example['name']}?" in truerisk("run", example["name"] + "x", status=1).stderr


def test_names_stay_text_in_every_table(truerisk):
    tag = uuid.uuid4().hex
    request = KNN | {"name": "[/bold] :smile: \x1b]0;title\x07\u202e", "tags": {"test": tag}}
    tables = [truerisk("run", request=request).stdout, truerisk("runs", "--tag", f"test:{tag}").stdout]
    run = json.loads(truerisk("runs", "--tag", f"test:{tag}", "--json").stdout)["items"][0]
    tables.append(
        truerisk("compare", run["id"], json.loads(truerisk("run", "--json", request=KNN).stdout)["id"]).stdout
    )
    for table in tables:
        assert r"[/bold] :smile: \x1b]0;title\x07\u202e" in table
        assert run["id"] in table


def test_runs_on_a_local_file_share_one_upload_and_are_ranked(truerisk, tmp_path):
    (tmp_path / "line.csv").write_text("x,y\n" + "".join(f"{x},{2 * x}\n" for x in range(9)) + "9,-99\n")
    sample = {"dataset": {"file": "line.csv", "missing_values": [-99]}, "target": "y"}
    runs = []
    for kind in ("constant", "linear"):
        request = {"analysis": "cross_validation", "estimator": {"kind": kind}, "sample": sample, "folds": "loo"}
        (tmp_path / "request.json").write_text(json.dumps(request))
        runs.append(json.loads(truerisk("run", tmp_path / "request.json", "--json").stdout))
    assert runs[0]["request"]["sample"] == runs[1]["request"]["sample"]
    assert runs[1]["result"]["sample"]["dropped"] == 1
    assert "Lowest risk first: #2, #1." in truerisk("compare", *(run["id"] for run in runs)).stdout
    (tmp_path / "line.csv").unlink()
    assert "line.csv: No such file" in truerisk("run", tmp_path / "request.json", status=1).stderr


def test_a_service_that_is_down_gives_a_message(truerisk, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    assert "cannot be reached" in truerisk("runs", "--url", f"127.0.0.1:{free_port()}", status=1).stderr


def test_ctrl_c_cancels_the_run(server, client, tmp_path):
    tag = uuid.uuid4().hex
    (tmp_path / "long.json").write_text(json.dumps(LONG | {"tags": {"test": tag}}))
    command = [*COMMAND, "run", tmp_path / "long.json", "--url", server.url]

    def statuses():
        return [run["status"] for run in client.get("/v1/runs", params={"tag": f"test:{tag}"}).json()["items"]]

    # A shell starts background jobs with SIGINT ignored, and children inherit that.
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        try:
            until(statuses)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
    assert statuses() == ["cancelled"]


def test_without_a_server_runs_are_kept_in_the_embedded_store(tmp_path):
    def local(*arguments, **options):
        settings = environment(workers=1) | {"XDG_DATA_HOME": str(tmp_path)}
        done = subprocess.run([*COMMAND, *arguments], env=settings, capture_output=True, timeout=120, **options)
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout)

    run = local("run", "--json", input=json.dumps(KNN).encode())
    assert run["status"] == "succeeded"
    assert [found["id"] for found in local("runs", "--json")["items"]] == [run["id"]]


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "truerisk", "run", "--help"], capture_output=True)
    assert b"FILE-OR-EXAMPLE" in done.stdout
    assert not re.search(rb"\| +(sklearn|scipy|numpy|fastapi|sqlalchemy|matplotlib)\n", done.stderr)


@pytest.mark.parametrize(("page", "shown"), [("client.md", "cv_risk"), ("data.md", '"minimum":3900.0')])
def test_the_manuals_shell_examples_run(server, tmp_path, page, shown):
    script = "\n".join(re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))
    settings = environment(url=server.url) | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = ["bash", "-ec", script.replace("http://127.0.0.1:8000", server.url)]
    done = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert shown in done.stdout
