"""Running a request in this process, and the definitions and assertions that the statistical tests share."""

import math

import pytest

from benchmarks.in_process import LIMITS, finish, prepare
from truerisk.core.errors import Refusal
from truerisk.core.sampling import SampleRequest

__all__ = ["LIMITS", "finish", "prepare"]

UNIT = {"name": "x", "distribution": "uniform"}
SINE = {"kind": "regression", "features": [UNIT], "mean": "sin(2*pi*x)", "noise": {"sd": 0.3}}
RAMP = {"kind": "classification", "features": [UNIT], "probabilities": {"no": "1 - x", "yes": "x"}}


def run(body, tables=None):
    return finish(body, tables).result


def refusal(body, tables=None):
    """The faults of a request that must be refused before computing, as {pointer: detail}."""
    with pytest.raises(Refusal) as caught:
        prepare(body, tables)
    return {fault.pointer: fault.detail for fault in caught.value.faults}


def draw(population, n, seed=0):
    return SampleRequest.model_validate({"population": population, "n": n, "seed": seed}).rows()


def assert_covers(estimate, truth, most_error=math.inf):
    """Five standard errors, so that no test needs a lucky seed."""
    assert estimate["std_error"] is not None, estimate
    assert estimate["std_error"] <= most_error, estimate
    assert abs(estimate["value"] - truth) <= 5 * estimate["std_error"] + 1e-9 * max(1, abs(truth)), (estimate, truth)


def assert_exact(estimate, truth):
    assert (estimate["method"], estimate["std_error"]) == ("exact", 0), estimate
    assert estimate["value"] == pytest.approx(truth, rel=1e-9, abs=1e-12)
