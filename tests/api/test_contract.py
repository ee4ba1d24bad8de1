"""The service against its own OpenAPI document, and the manual against the service."""

import json
import re
from pathlib import Path

from tests.workloads import post
from truerisk.core.catalogue import EXAMPLES
from truerisk.settings import Limits, Settings

ROOT = Path(__file__).parents[2]
COMMITTED = json.loads((ROOT / "openapi" / "openapi.json").read_text())
API_PAGE, DEPLOYMENT_PAGE = ((ROOT / "docs" / name).read_text() for name in ("api.md", "deployment.md"))


def test_the_committed_document_is_current(client):
    assert client.get("/openapi.json").json() == COMMITTED, "run: make openapi"


def test_every_field_and_parameter_has_a_description():
    tags = {"kind", "analysis", "distribution"}
    bare = [
        f"{model}.{name}"
        for model, schema in COMMITTED["components"]["schemas"].items()
        for name, field in schema.get("properties", {}).items()
        if "description" not in field and name not in tags
    ]
    for path, operations in COMMITTED["paths"].items():
        for operation in operations.values():
            bare += [f"{path} {p['name']}" for p in operation.get("parameters", []) if "description" not in p]
    assert bare == []


def test_the_explorer_offers_the_examples_and_loads_nothing_from_elsewhere(client):
    body = COMMITTED["paths"]["/v1/runs"]["post"]["requestBody"]["content"]["application/json"]
    assert [example["value"] for example in body["examples"].values()] == [e.request for e in EXAMPLES.values()]
    for address in re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text):
        assert address.startswith("/") and client.get(address).status_code == 200


def test_the_manual_has_every_limit_setting_and_metric(client):
    for name, field in Limits.model_fields.items():
        assert f"| `{name}` | {field.default:,} |" in API_PAGE
    for name in Settings.model_fields.keys() - Limits.model_fields.keys():
        assert f"| `TRUERISK_{name.upper()}` |" in DEPLOYMENT_PAGE
    served = set(re.findall(r"# TYPE (truerisk_\w+?)(?:_created)? ", client.get("/metrics").text))
    assert served == set(re.findall(r"`(truerisk_\w+)`", DEPLOYMENT_PAGE))


def test_the_manuals_request_runs_and_shows_in_the_metrics(client):
    request = json.loads(re.search(r"/v1/runs -H [^\n]* -d '(.*?)'", API_PAGE, re.DOTALL)[1])
    assert post(client, request)["status"] == "succeeded"
    metrics = client.get("/metrics").text
    assert re.search(r'_count{method="POST",route="/v1/runs",status="201"} [1-9]', metrics)
    assert re.search(r'truerisk_runs{status="succeeded"} [1-9]', metrics)
