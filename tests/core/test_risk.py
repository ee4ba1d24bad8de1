import math

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from tests.core.requests import RAMP, SINE, UNIT, assert_covers, assert_exact, draw, refusal, run

GRID = (np.arange(200_000)[:, None] + 0.5) / 200_000
TABLE = {
    "kind": "table",
    "rows": [
        {"x": 0, "y": 0, "probability": 0.5},
        {"x": 0, "y": 2, "probability": 0.25},
        {"x": 1, "y": 5, "probability": 0.25},
    ],
}


def risk(population, estimator, sample, **more):
    return {"analysis": "risk", "population": population, "estimator": estimator, "sample": sample, **more}


def arrays(rows):
    return [[row["x"]] for row in rows], [row["y"] for row in rows]


@pytest.mark.parametrize(
    ("estimator", "model"),
    [
        ({"kind": "knn", "k": 7}, KNeighborsRegressor(7)),
        ({"kind": "linear"}, LinearRegression()),
        ({"kind": "polynomial", "degree": 4}, make_pipeline(PolynomialFeatures(4), LinearRegression())),
    ],
)
def test_risks_agree_with_scikit_learns_fit_on_a_fine_grid(estimator, model):
    x, y = arrays(draw(SINE, 60, seed=4))
    metrics = run(risk(SINE, estimator, {"n": 60}, seed=4))["metrics"]
    model.fit(x, y)
    assert_exact(metrics["empirical_risk"], np.mean((model.predict(x) - y) ** 2))
    assert_exact(metrics["irreducible_error"], 0.09)
    expected = 0.09 + np.mean((model.predict(GRID) - np.sin(2 * np.pi * GRID[:, 0])) ** 2)
    assert_covers(metrics["population_risk"], expected, most_error=1e-4)


def test_error_rates_and_confusion_agree_with_scikit_learn():
    x, y = arrays(draw(RAMP, 51))
    model = KNeighborsClassifier(5).fit(x, y)
    result = run(risk(RAMP, {"kind": "knn", "k": 5}, {"n": 51}))
    says_yes, p = model.predict(GRID) == "yes", GRID[:, 0]
    assert_covers(result["metrics"]["population_risk"], np.where(says_yes, 1 - p, p).mean(), most_error=5e-4)
    assert_covers(result["metrics"]["irreducible_error"], 0.25)
    assert result["confusion"]["training"] == confusion_matrix(y, model.predict(x)).tolist()
    assert_covers(result["confusion"]["population"][0][1], np.mean(says_yes * (1 - p)), most_error=1e-3)


@pytest.mark.parametrize(("loss", "noise", "total"), [("brier", 1 / 3, 0.68), ("log", 0.5, -math.log(0.16) / 2)])
def test_losses_of_fixed_probabilities_match_their_integrals(loss, noise, total):
    estimator = {"kind": "formula", "probabilities": {"no": 0.2, "yes": 0.8}}
    metrics = run(risk(RAMP, estimator, {"n": 3}, loss=loss))["metrics"]
    assert_covers(metrics["irreducible_error"], noise, most_error=1e-4)
    assert_covers(metrics["population_risk"], total, most_error=1e-4)


def test_an_infinite_log_loss_is_null_with_a_note():
    estimate = run(risk(RAMP, {"kind": "knn", "k": 1}, {"n": 9}, loss="log"))["metrics"]["population_risk"]
    assert (estimate["value"], estimate["std_error"]) == (None, None)
    assert "Infinite" in estimate["note"]


def test_the_bayes_predictor_has_no_reducible_error():
    assert_exact(run(risk(SINE, {"kind": "bayes"}, {"n": 5}))["metrics"]["reducible_error"], 0)


def test_a_table_is_enumerated():
    result = run(risk(TABLE, {"kind": "constant"}, {"rows": [{"x": 0, "y": 0}, {"x": 0, "y": 2}]}))
    assert_exact(result["metrics"]["population_risk"], 0.75 + 0.25 * 16)
    assert_exact(result["metrics"]["unseen_risk"], 0.25 * 16)
    assert_exact(result["metrics"]["sample_probability"], 0.125)
    assert result["interpolates"] is False


def test_a_probability_below_floating_point_range_says_so():
    estimate = run(risk(TABLE, {"kind": "constant"}, {"rows": [{"x": 1, "y": 5}] * 1000}))["metrics"][
        "sample_probability"
    ]
    assert "10^-602.05" in estimate["note"]


@pytest.mark.parametrize("formula", ["1/x", "1/sqrt(x)", "1/(x - 0.3)", "tan(3*x)"])
def test_a_divergent_integral_has_no_error_bar(formula):
    estimate = run(risk(SINE, {"kind": "formula", "formula": formula}, {"n": 2}))["metrics"]["population_risk"]
    assert estimate["std_error"] is None
    assert "diverge" in estimate["note"]


@pytest.mark.parametrize(("formula", "expected"), [("log(x)", 2), ("x^-0.2", 1 / 0.6), ("100*(x > 0.99)", 100)])
def test_a_spike_that_can_be_integrated_keeps_its_error_bar(formula, expected):
    flat = {"kind": "regression", "features": [UNIT], "mean": 0}
    estimate = run(risk(flat, {"kind": "formula", "formula": formula}, {"n": 2}))["metrics"]["population_risk"]
    assert_covers(estimate, expected, most_error=0.01 * expected)


def test_points_that_show_no_spread_are_not_exact():
    needle = {"kind": "regression", "features": [UNIT], "mean": "abs(x - 0.5) < 1e-9"}
    estimate = run(risk(needle, {"kind": "formula", "formula": 0}, {"n": 2}))["metrics"]["population_risk"]
    assert estimate["method"] == "quadrature"
    assert estimate["std_error"] > 0


def test_more_integration_points_give_a_smaller_error():
    few, many = (
        run(risk(SINE, {"kind": "knn"}, {"n": 50}, integration_points=points))["metrics"]["population_risk"]
        for points in (1000, 100_000)
    )
    assert many["std_error"] < few["std_error"] / 20


def test_points_show_the_prediction_the_truth_and_the_neighbours():
    rows = [{"x": 0.5, "y": None}, {"x": 0.1, "y": 1}, {"x": 0.3, "y": 2}, {"x": 0.7, "y": 6}, {"x": 0.45, "y": 4}]
    result = run(risk(SINE, {"kind": "knn", "k": 2}, {"rows": rows}, at=[{"x": 0.5}]))
    (at,) = result["at"]
    assert (at["point"], at["prediction"], at["truth"]) == ({"x": 0.5}, 4, pytest.approx(0))
    assert {each["row"]: each["weight"] for each in at["neighbors"]} == {4: 0.5, 2: 0.25, 3: 0.25}
    assert result["sample"] == {"n": 4, "dropped": 1}


def test_a_grid_spans_the_feature_and_leaves_out_a_truth_that_is_undefined():
    at = run(risk(SINE | {"mean": "log(x)"}, {"kind": "formula", "formula": "2*x"}, {"n": 3}, at={"grid": 5}))["at"]
    assert [each["prediction"] for each in at] == [0, 0.5, 1, 1.5, 2]
    assert ["truth" in each for each in at] == [False, True, True, True, True]


def test_a_drawn_test_sample_estimates_the_population_risk():
    metrics = run(risk(SINE, {"kind": "knn"}, {"n": 50}, test={"n": 20_000}))["metrics"]
    assert_covers(metrics["test_risk"], metrics["population_risk"]["value"], most_error=0.005)


@pytest.mark.parametrize(
    ("change", "pointer"),
    [
        ({"sample": None}, "/sample"),
        ({"population": None}, "/population"),
        ({"sample": {"n": 10**9}}, "/sample/n"),
        ({"sample": {"n": True}}, "/sample/n"),
        ({"sample": {"rows": [{"z": 1, "y": 0}]}}, "/sample/rows/0"),
        ({"sample": {"rows": [{"x": 1, "y": "a"}]}}, "/sample"),
        ({"loss": "zero_one"}, "/loss"),
        ({"at": [{"z": 1}]}, "/at/0/z"),
        ({"at": {"grid": 1_000_000}}, "/at"),
        ({"test": {"fraction": 0.01}}, "/test/fraction"),
        ({"test": {"fraction": 0.9}}, "/estimator/k"),
        ({"estimator": {"kind": "linear", "features": ["x", "log(x - 1)"]}}, "/estimator/features/1"),
    ],
)
def test_what_can_be_known_before_computing_is_refused(change, pointer):
    assert list(refusal(risk(SINE, {"kind": "knn"}, {"n": 10}) | change)) == [pointer]


@pytest.mark.parametrize(
    "change",
    [
        {"mean": "log(x)"},
        {"estimator": {"kind": "linear", "features": ["log(x)"]}},
        {"estimator": {"kind": "formula", "formula": "log(x)"}},
    ],
)
def test_a_formula_that_fails_in_a_tail_is_refused_unless_the_tail_is_negligible(change):
    def body(sds):
        population = {"kind": "regression", "features": [{"name": "x", "distribution": "normal", "mean": sds}]}
        estimator = change.get("estimator", {"kind": "linear"})
        return risk(population | {"mean": change.get("mean", "x")}, estimator, {"n": 30})

    assert "no finite value" in "".join(refusal(body(4)).values())
    assert run(body(5))["metrics"]["population_risk"]["std_error"] > 0


def test_rounding_is_not_taken_for_a_residual_or_for_a_signal():
    zeros = {"rows": [{"x": 0, "y": 0}, {"x": 1, "y": 0}]}
    assert run(risk(SINE, {"kind": "formula", "formula": "1e6*sin(pi*x)"}, zeros))["interpolates"]
    assert not run(risk(SINE, {"kind": "formula", "formula": 1e-20}, zeros))["interpolates"]
    line = {"kind": "regression", "features": [{"name": "x", "distribution": "normal"}], "mean": "2*x + 1"}
    for seed in range(10):
        result = run(risk(line, {"kind": "polynomial", "degree": 20}, {"n": 21}, seed=seed))
        assert_exact(result["metrics"]["population_risk"], 0)
