"""True coefficients, coverage and importance, against closed forms."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from tests.core.frames import field, infer, named
from tests.core.requests import RAMP, SINE, UNIT, assert_covers, assert_exact, draw, run

NORMAL = {"name": "x", "distribution": "normal"}
GROUP = {"name": "g", "distribution": "categorical", "levels": ["a", "b", "c"], "probabilities": [0.5, 0.3, 0.2]}


def regression(mean, *features, sd=1, **more):
    return {"kind": "regression", "features": list(features or [NORMAL]), "mean": mean, "noise": {"sd": sd}, **more}


def study(population, kind="linear", n=40, estimator=None, **more):
    estimator = {"kind": kind, **(estimator or {})}
    return run({"analysis": "inference", "population": population, "estimator": estimator, "sample": {"n": n}, **more})


def increases(result):
    return [each["increase"] for each in result["importance"]]


@pytest.mark.parametrize(
    ("population", "kind", "estimator", "expected"),
    [
        (regression("x^2", UNIT), "linear", {}, [-1 / 6, 1]),
        (regression("x^2", UNIT), "linear", {"intercept": False}, [3 / 4]),
        (regression("x^2", UNIT), "ridge", {"alpha": 50, "standardize": True}, [-1 / 6, 1]),
        (regression("x^5"), "polynomial", {"degree": 4}, [0, -15, 0, 10, 0]),
        (regression("1 - x^3"), "polynomial", {"degree": 12}, [1, 0, 0, -1, *[0] * 9]),
        (regression("x1 + 2*x2", NORMAL | {"count": 2}, correlation=0.5), "linear", {"features": ["x1"]}, [0, 2]),
        (regression('x*(g == "c") + 3*(g == "a")', NORMAL, GROUP), "linear", {}, [3, 0.2, -3, -3]),
        (regression("1 + 2*x1 + 0.2*x2", NORMAL | {"count": 2}), "lasso", {"alpha": 0.5}, [1, 1.5, 0]),
        (regression("x", NORMAL | {"mean": 1, "sd": 4}), "lasso", {"standardize": True}, [0.25, 0.75]),
        (RAMP, "linear", {}, [0, 1]),
    ],
)
def test_a_polynomial_problem_has_an_exact_truth(population, kind, estimator, expected):
    for truth, value in zip(field(study(population, kind, estimator=estimator), "truth"), expected, strict=True):
        assert_exact(truth, value)


@pytest.mark.parametrize(
    ("population", "kind", "estimator", "expected"),
    [
        (SINE, "linear", {}, [3 / np.pi, -6 / np.pi]),
        (regression("x > 0"), "linear", {}, [0.5, stats.norm.pdf(0)]),
        (regression("x1 > 0", NORMAL | {"count": 3}), "lasso", {"alpha": 0.1}, [0.5, stats.norm.pdf(0) - 0.1, 0, 0]),
        (regression("sin(x1)*x2", NORMAL | {"count": 2}), "polynomial", {}, [0, 0, 0, 0, np.exp(-0.5), 0]),
    ],
)
def test_any_other_truth_is_within_its_error(population, kind, estimator, expected):
    for truth, value in zip(field(study(population, kind, estimator=estimator), "truth"), expected, strict=True):
        assert truth["method"] == "quadrature"
        assert_covers(truth, value, 0.005)


def test_the_truth_of_a_right_logistic_model_is_its_own_coefficients():
    logits = {"a": "0", "b": '1 - 2*x + (g == "c")', "c": "0.5*x"}
    result = study({"kind": "classification", "features": [NORMAL, GROUP], "logits": logits}, "logistic", 200)
    for truth, value in zip(field(result, "truth"), [1, -2, 0, 1, 0, 0.5, 0, 0], strict=True):
        assert_covers(truth, value, 1e-6)


@pytest.mark.parametrize("finite", [False, True])
def test_the_truth_of_a_wrong_logistic_model_is_a_weighted_fit(finite):
    x, weights = np.polynomial.legendre.leggauss(3 if finite else 60)
    x, weights = (x + 1) / 2, weights / 2
    points = {"name": "x", "distribution": "discrete", "values": x.tolist(), "probabilities": weights.tolist()}
    population = RAMP | {"features": [points if finite else UNIT], "probabilities": {"no": "1 - x^2", "yes": "x^2"}}
    model = sm.GLM(x**2, sm.add_constant(x), sm.families.Binomial(), var_weights=weights).fit(tol=1e-13)
    for truth, value in zip(field(study(population, "logistic"), "truth"), model.params, strict=True):
        assert_exact(truth, value) if finite else assert_covers(truth, value, 1e-3)


def test_a_coefficient_without_a_limit_has_no_truth():
    step = RAMP | {"probabilities": {"no": "x < 0.5", "yes": "x >= 0.5"}}
    slope = study(step, "logistic", replicates=5)["coefficients"][1]
    assert (slope["truth"]["value"], slope["coverage"]["value"]) == (None, None)
    assert "separated" in slope["truth"]["note"]
    twice = study(regression("1 + x"), estimator={"features": ["x", "2*x"]})
    assert [truth["value"] for truth in field(twice, "truth")] == [pytest.approx(1), None, None]


@pytest.mark.parametrize(
    ("population", "kind", "n"),
    [
        (regression("1 + 2*x"), "linear", 4),
        (regression('x + (g == "b")', NORMAL, GROUP), "linear", 60),
        (regression("x^2", UNIT), "polynomial", 8),
    ],
)
def test_a_right_models_intervals_cover_95_percent(population, kind, n):
    for coverage in field(study(population, kind, n, replicates=3000), "coverage"):
        assert_covers(coverage, 0.95, 0.006)


def test_intervals_under_unequal_noise_cover_as_the_sandwich_formula_says():
    """With sd |x| the slope's variance is 3 times what the textbook formula gives."""
    slope = study(regression("x", sd="abs(x)"), n=1000, replicates=1500)["coefficients"][1]
    assert_covers(slope["coverage"], 2 * stats.norm.cdf(1.96 / 3**0.5) - 1, 0.015)


def test_coverage_counts_the_intervals_of_each_replicate_and_a_missing_one_as_a_miss():
    logits = {"no": "0", "yes": "3*x"}
    result = study({"kind": "classification", "features": [NORMAL], "logits": logits}, "logistic", 12, replicates=400)
    coverage = result["coefficients"][1]["coverage"]
    missing = int(coverage["note"].split()[0])
    assert 50 < missing <= 400 * (1 - coverage["value"]) + 1e-9 < missing + 40
    assert field(study(regression("1 + x", sd=0), replicates=20), "coverage")[1]["value"] == 1


def test_a_penalised_point_of_a_sweep_has_no_coverage():
    sweep = {"parameter": "alpha", "values": [0, 1]}
    plain, penalised = study(regression("x"), "ridge", sweep=sweep, replicates=50)["sweep"]["points"]
    assert field(plain, "coverage") == field(study(regression("x"), replicates=50), "coverage")
    assert "coverage" not in penalised["coefficients"][0]
    assert any("no coverage" in note for note in penalised["notes"])


THREE = regression('2*x1 - x2 + 3*(g == "a")', NORMAL | {"count": 3}, GROUP)
# Exchanging a feature of the true additive function adds twice its term's variance.
TWICE_THE_VARIANCES = [8, 2, 0, 4.5]


def test_importance_on_a_polynomial_population_is_exact():
    for increase, expected in zip(increases(study(THREE, "bayes")), TWICE_THE_VARIANCES, strict=True):
        assert_exact(increase, expected)
    result = study(regression("2*x1 - x2", NORMAL | {"count": 2}), estimator={"standardize": True})
    for increase, slope, true in zip(increases(result), field(result, "estimate")[1:], [2, -1], strict=True):
        assert_exact(increase, 2 * slope * true)


def test_importance_elsewhere_is_within_its_error():
    sine = regression("sin(2*pi*x1) + (x2 > 0.3)", UNIT | {"count": 3})
    for increase, expected in zip(increases(study(sine, "bayes")), [1, 0.42, 0], strict=True):
        assert_covers(increase, expected, 0.01)
    assert_covers(increases(study(RAMP, "bayes"))[0], 0.5 - 0.25, 0.005)


@pytest.mark.parametrize(("kind", "loss"), [("linear", "brier"), ("logistic", "log")])
def test_the_shortcut_for_linear_fits_equals_predicting_again(kind, loss):
    population = {"kind": "classification", "features": [NORMAL, GROUP], "logits": {"a": "0", "b": 'x + (g == "a")'}}
    quick, plain = (
        study(population, kind, estimator={"features": [x, "g"], "standardize": True}, loss=loss) for x in ("x", "1*x")
    )
    assert_allclose(*([each["value"] for each in increases(result)] for result in (quick, plain)))


@pytest.mark.parametrize(("n", "on"), [(400, "held_out_rows"), (3000, "training_rows")])
def test_importance_from_rows_estimates_the_populations(n, on):
    body = {"analysis": "inference", "estimator": {"kind": "linear"}, "sample": {"rows": draw(THREE, n)}}
    result = run(body)
    found = {each["name"]: each["increase"] for each in result["importance"]}
    assert result["importance_on"] == on
    for name, expected in zip(["x1", "x2", "g"], [8, 2, 4.5], strict=True):
        assert_covers(found[name], expected, 1)
    assert abs(found["x3"]["value"]) < 0.1


def test_a_tree_that_memorises_noise_finds_nothing_important():
    rng = np.random.default_rng(0)
    result = infer(named(rng.random((300, 3))) | {"y": rng.normal(size=300)}, {"kind": "tree"})
    assert result["metrics"]["r_squared"]["value"] == 1
    for increase in increases(result):
        assert_covers(increase, 0, 0.3)


def test_an_exchange_that_leaves_a_formula_undefined_has_no_importance():
    x = np.arange(20.0)
    result = infer({"a": x + 1 + x % 2, "b": x, "y": x}, {"kind": "linear", "features": ["log(a - b)"]})
    assert [each["value"] for each in increases(result)] == [None, None]
