"""Requests generated from the OpenAPI document meet no 5xx, and every answer is as the document describes it.

For a longer search: `SCHEMATHESIS_EXAMPLES=200 pytest tests/api/test_schemathesis.py`.
"""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.api.routes import DOCUMENTED, ROUTES
from tests.workloads import AT_ONCE, ENDLESS, FAILING, TINY, post, upload
from truerisk.core.catalogue import EXAMPLES

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
LONGER = int(os.environ.get("SCHEMATHESIS_EXAMPLES", 0))
SEARCH = settings(
    max_examples=LONGER or 8,
    derandomize=not LONGER,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture(scope="module")
def service(keyed_on_postgres):
    """On Postgres, which is the stricter about what it stores."""
    with keyed_on_postgres.client("generated") as client:
        yield client, schemathesis.openapi.from_dict(client.get("/openapi.json").json())


def exchange(client, case):
    case.call_and_validate(
        str(client.base_url), headers={"Authorization": client.headers["Authorization"]}, checks=CHECKS
    )


@pytest.mark.parametrize(("method", "path"), [route for route in ROUTES if route[1] in DOCUMENTED])
def test_generated_requests(service, method, path):
    client, schema = service
    operation = schema[path][method]
    run = post(client, TINY)
    known = {"run_id": run["id"], "dataset_id": upload(client)["id"], "name": "fit", "format": "json"}
    cases = st.one_of([operation.as_strategy(mode) for mode in GenerationMode])

    @SEARCH
    @given(cases, st.booleans())
    def check(case, on_what_exists):
        if on_what_exists:
            case.path_parameters = {name: known.get(name, value) for name, value in case.path_parameters.items()}
            if "run" in case.query:
                case.query["run"] = [run["id"], run["id"]]
        exchange(client, case)

    check()
    client.delete("/v1/runs?status=queued&status=running")


def test_runs_of_every_analysis_and_status_are_as_described(service):
    client, schema = service
    by_analysis = {example.request["analysis"]: example.request for example in EXAMPLES.values()}
    requests = [example.request for example in EXAMPLES.values()] if LONGER else by_analysis.values()
    runs = [post(client, request) for request in [*requests, FAILING]] + [post(client, ENDLESS, AT_ONCE)]
    for run in runs:
        exchange(client, schema["/v1/runs/{run_id}"]["GET"].Case(path_parameters={"run_id": run["id"]}))
    exchange(client, schema["/v1/runs/{run_id}/cancel"]["POST"].Case(path_parameters={"run_id": runs[-1]["id"]}))
    exchange(client, schema["/v1/runs"]["GET"].Case())
    assert {run["status"] for run in runs} == {"succeeded", "failed", "queued"}
