"""A run computed in this process, with no service around it."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from truerisk.core.analyses import parse_request
from truerisk.core.limits import WorkLimits
from truerisk.core.study import FinishedRun, Study
from truerisk.core.table import Table

LIMITS = WorkLimits()


def prepare(body: dict[str, Any], tables: Mapping[str, Table] | None = None) -> Study:
    return parse_request(body, LIMITS).prepare(tables or {}, LIMITS)


def finish(body: dict[str, Any], tables: Mapping[str, Table] | None = None, run_id: str = "run") -> FinishedRun:
    """The run as it would be read back from the store."""
    study = prepare(body, tables)
    outcome = study.combine([study.compute(block) for block in range(study.blocks)])
    parts = (study.request.as_json(), outcome.result, outcome.evidence)
    return FinishedRun(run_id, body.get("name"), *(json.loads(to_json(each, inf_nan_mode="null")) for each in parts))
