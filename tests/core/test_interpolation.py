import math
from fractions import Fraction

import numpy as np
import pytest

from tests.core.requests import RAMP, SINE, UNIT, assert_covers, assert_exact, draw, refusal, run

FLAT = {"kind": "regression", "features": [UNIT], "mean": 0}


def family(population, rows, **more):
    return {"analysis": "interpolation", "population": population, "sample": {"rows": rows}, **more}


def times(first, second):
    return np.convolve(np.array(first, dtype=object), np.array(second, dtype=object))


def integral(ascending):
    return float(sum(coefficient / (power + 1) for power, coefficient in enumerate(ascending)))


def test_fifty_points_agree_with_rational_arithmetic():
    nodes = [Fraction(i, 64) for i in range(7, 57)]
    g = p = [Fraction(1)]
    for node in nodes[1:]:
        p = times(p, [-node / (nodes[0] - node), 1 / (nodes[0] - node)])
    for node in nodes:
        g = times(g, [-node, 1])
    a, b, c = integral(times(g, g)), -integral(times(g, p)), integral(times(p, p))
    metrics = run(family(FLAT, [{"x": float(node), "y": int(node == nodes[0])} for node in nodes]))["metrics"]
    found = [metrics[name]["value"] for name in ("a", "b", "c", "best_t", "minimum_risk")]
    assert found == pytest.approx([a, b, c, b / a, c - b * b / a], rel=1e-9, abs=0)


def test_the_interpolator_at_target_t_has_the_target_risk():
    rows = draw(SINE, 4)
    metrics = run(family(SINE, rows, target_risk=1e6))["metrics"]
    for t, expected in ((metrics["target_t"], 1e6), (metrics["best_t"], metrics["minimum_risk"]["value"])):
        result = run(family(SINE, rows, estimator={"kind": "interpolator", "t": t["value"]}) | {"analysis": "risk"})
        assert result["interpolates"]
        assert result["metrics"]["population_risk"]["value"] == pytest.approx(expected, rel=1e-3)
    assert metrics["target_t"]["value"] > metrics["best_t"]["value"]
    assert run(family(SINE, rows, target_risk=0))["metrics"]["target_t"] == metrics["best_t"]


def test_a_truth_that_is_no_polynomial_gets_error_bars_that_cover():
    metrics = run(family(FLAT | {"mean": "exp(x)"}, [{"x": 0, "y": 0}], target_risk=10))["metrics"]
    lowest = (math.e**2 - 1) / 2 - 3
    assert_covers(metrics["best_t"], 3, most_error=1e-4)
    assert_covers(metrics["minimum_risk"], lowest, most_error=1e-4)
    assert_covers(metrics["target_t"], 3 + math.sqrt(3 * (10 - lowest)), most_error=1e-4)


def test_a_number_below_floating_point_range_says_so_and_the_risk_is_still_unbounded():
    tiny = FLAT | {"features": [UNIT | {"high": 1e-5}]}
    result = run(family(tiny, [{"x": i * 2e-7, "y": 0} for i in range(50)], target_risk=1))
    assert result["unbounded"] is True
    assert result["metrics"]["a"]["value"] == 0
    assert "Below floating-point range" in result["metrics"]["a"]["note"]
    assert result["metrics"]["target_t"]["value"] > 1e250


@pytest.mark.parametrize(("seen", "unbounded"), [([0, 1, 2], False), ([0, 2], True), ([0, 1, 2, 5], False)])
def test_the_risk_is_bounded_exactly_when_the_sample_covers_the_support(seen, unbounded):
    atoms = FLAT | {"features": [{"name": "x", "distribution": "discrete", "values": [0, 1, 2]}]}
    result = run(family(atoms, [{"x": x, "y": 1} for x in seen], target_risk=9))
    assert result["unbounded"] is unbounded
    assert (result["metrics"]["target_t"]["value"] is not None) is unbounded
    assert_exact(result["metrics"]["minimum_risk"], 2 / 3 if unbounded else 1)


def test_rounding_that_rules_the_polynomial_is_not_called_exact():
    cubic = FLAT | {"mean": "x^3"}
    estimate = run(family(cubic, draw(cubic, 60)))["metrics"]["c"]
    assert estimate["method"] != "exact"
    assert estimate["std_error"] > estimate["value"] / 100


def test_classes_are_refused():
    assert list(refusal(family(RAMP, draw(RAMP, 3)))) == ["/population"]
