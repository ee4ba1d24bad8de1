"""Random parameters on random, badly scaled samples: each run gives finite risks, or says in words why it cannot."""

import math

import numpy as np
import pytest

from tests.core.requests import run
from truerisk.core.errors import Failure, Refusal
from truerisk.core.methods import describe_methods

LEARNERS = [method for method in describe_methods() if method.supervised and method.kind not in ("formula", "bayes")]
NUMBERS = {"integer": [1, 2, 3, 7], "number": [0, 1e-100, 1e-9, 0.3, 1, 2, 2.5, 6, 1e9, 1e100]}


def choose(rng, options):
    return options[rng.integers(len(options))]


def column(rng, n):
    shapes = [rng.normal(size=n), rng.integers(3, size=n), np.exp(8 * rng.normal(size=n)), np.ones(n), np.arange(n)]
    return (choose(rng, shapes) * choose(rng, [1, 1, 1e-30, 1e5, 1e30]) + choose(rng, [0, 0, 1e9])).tolist()


def random_request(method, rng):
    n, estimator = choose(rng, [2, 3, 5, 12, 40, 70]), {"kind": method.kind}
    for each in method.parameters:
        options = [*each.choices, *NUMBERS.get(each.type.split()[0], []), *[True, False] * (each.type == "boolean")]
        if options and (each.name in ("n_estimators", "epochs") or rng.random() < 0.4):
            estimator[each.name] = choose(rng, options)
    width = 1 if method.kind in ("smoothing_spline", "interpolator") else choose(rng, [1, 2, 3, 8])
    columns = {f"x{index}": column(rng, n) for index in range(width)}
    if width > 1 and rng.random() < 0.3:
        columns["x0"] = [choose(rng, "aaabc") for _ in range(n)]
    numeric, classes = choose(rng, method.tasks) == "regression", choose(rng, ["ab", "aaaab", "abcd"])
    columns["y"] = column(rng, n) if numeric else [choose(rng, classes) for _ in range(n)]
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    body = {"analysis": "cross_validation", "folds": "loo" if n < 9 else 2, "estimator": estimator}
    if not numeric and "svm" not in method.kind:
        body["loss"] = "brier"
    if swept := [each for each in method.parameters if each.one_fit and rng.random() < 0.5]:
        body["sweep"] = {"parameter": swept[0].name, "values": NUMBERS[swept[0].type.split()[0]]}
        body["sweep"]["values"] = [2, 2.001, 2.5] if swept[0].name == "df" else body["sweep"]["values"]
    return body | {"sample": {"rows": rows}}


def answers(body):
    try:
        result = run(body)
    except (Refusal, Failure):
        return False
    for point in result["sweep"]["points"] if "sweep" in result else [result]:
        assert math.isfinite(point["metrics"]["empirical_risk"]["value"])
        # A polynomial can really overflow far outside its rows.
        assert point["metrics"]["cv_risk"]["value"] is not None or body["estimator"]["kind"] in (
            "polynomial",
            "interpolator",
        )
    return True


@pytest.mark.parametrize("method", LEARNERS, ids=lambda method: method.kind)
def test_extreme_requests_are_answered_or_refused(method):
    assert any([answers(random_request(method, np.random.default_rng(seed))) for seed in range(25)])  # noqa: C419
