"""Coefficient tables, effects and rules, against statsmodels, scikit-learn and exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pydantic import TypeAdapter
from sklearn import discriminant_analysis, linear_model, svm, tree

from tests.core.estimators.test_common import AWKWARD, LEARNERS, awkward, definition
from tests.core.frames import field, infer
from tests.core.requests import SINE, prepare, refusal, run
from truerisk.core.analyses.inference.results import InferenceResult
from truerisk.core.errors import Refusal

RNG = np.random.default_rng(0)
N = 150
X, Z, G = 1e4 + 300 * RNG.normal(size=N), RNG.exponential(size=N) / 1000, RNG.choice(["p", "q", "r"], N)
SIGNAL = (X - 1e4) / 300 - 500 * Z + (G == "q")
Y = SIGNAL + RNG.normal(size=N)
TWO = np.where(SIGNAL + RNG.logistic(size=N) > 0, "yes", "no")
THREE = np.array(["c", "a", "b"])[np.digitize(SIGNAL + RNG.logistic(size=N), [-1, 0.7])]
DATA = {"x": X, "g": G, "z": Z}
DESIGN = np.column_stack([np.ones(N), X, G == "q", G == "r", Z])
ONE_HOT = np.column_stack([X, G == "p", G == "q", G == "r", Z])
NAMES = ["intercept", "x", "g[q]", "g[r]", "z"]


def assert_table(result, model, rtol=1e-7):
    for name, expected in {
        "estimate": model.params,
        "std_error": model.bse,
        "statistic": model.tvalues,
        "p_value": model.pvalues,
    }.items():
        assert_allclose(field(result, name), np.ravel(expected, order="F"), rtol=rtol, err_msg=name)
    assert_allclose(field(result, "interval"), np.reshape(model.conf_int(), (-1, 2)), rtol=10 * rtol)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("estimator", [{"kind": "linear"}, {"kind": "ridge", "alpha": 0}, {"kind": "polynomial"}])
def test_least_squares_is_statsmodels(estimator, standardize):
    estimator = estimator | {"standardize": standardize} | ({"degree": 1} if "poly" in estimator["kind"] else {})
    result, model = infer(DATA | {"y": Y}, estimator), sm.OLS(Y, DESIGN).fit()
    assert (field(result, "name"), result["collinear"], result["notes"]) == (NAMES, [], [])
    assert_table(result, model)
    expected = {
        "empirical_risk": model.ssr / N,
        "r_squared": model.rsquared,
        "residual_sd": model.scale**0.5,
        "adjusted_r_squared": model.rsquared_adj,
        "f_statistic": model.fvalue,
        "f_p_value": model.f_pvalue,
    }
    assert {name: each["value"] for name, each in result["metrics"].items()} == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize("standardize", [False, True])
def test_without_an_intercept_the_first_category_keeps_every_level(standardize):
    other = np.where(np.arange(N) % 3, "u", "v")
    estimator = {"kind": "linear", "intercept": False, "standardize": standardize}
    result = infer(DATA | {"h": other, "y": Y}, estimator)
    assert field(result, "name") == ["x", "g[p]", "g[q]", "g[r]", "z", "h[v]"]
    assert_table(result, sm.OLS(Y, np.column_stack([ONE_HOT, other == "v"])).fit())
    plain, model = infer({"z": Z, "y": Y}, estimator), sm.OLS(Y, Z).fit()
    assert_table(plain, model)
    assert plain["metrics"]["r_squared"]["value"] == pytest.approx(model.rsquared)


def test_formula_features_are_named_as_written():
    result = infer(DATA | {"y": Y}, {"kind": "linear", "features": ["z", "log(x)", "x*z"]})
    assert field(result, "name") == ["intercept", "z", "log(x)", "x*z"]
    assert_table(result, sm.OLS(Y, np.column_stack([np.ones(N), Z, np.log(X), X * Z])).fit())


def test_a_polynomial_in_a_number_and_a_category_is_in_raw_products():
    u, q, r = X / 1e3 - 8, G == "q", G == "r"
    result = infer({"u": u, "g": G, "y": Y}, {"kind": "polynomial", "degree": 2})
    assert field(result, "name") == ["intercept", "u", "g[q]", "g[r]", "u^2", "u*g[q]", "u*g[r]"]
    assert_table(result, sm.OLS(Y, np.column_stack([u**0, u, q, r, u**2, u * q, u * r])).fit())


def test_raw_powers_of_large_numbers_match_rational_arithmetic():
    x, y, size = np.arange(1990, 2020), np.round(Y[:30] * 100), 9
    powers = np.array([[Fraction(int(each)) ** k for k in range(size)] for each in x])
    system = np.hstack([powers.T @ powers, (powers.T @ y.astype(int))[:, None], np.eye(size, dtype=int)])
    for k in range(size):
        system[k] /= system[k, k]
        system[np.arange(size) != k] -= np.outer(np.delete(system[:, k], k), system[k])
    variance = ((y.astype(int) - powers @ system[:, size]) ** 2).sum() / (30 - size)
    result = infer({"x": x, "y": y}, {"kind": "polynomial", "degree": size - 1})
    assert_allclose(field(result, "estimate"), system[:, size].astype(float), rtol=1e-9)
    assert_allclose(field(result, "std_error"), (variance * system[:, size + 1 :].diagonal()).astype(float) ** 0.5)


@pytest.mark.parametrize("standardize", [False, True])
def test_logistic_is_statsmodels(standardize):
    estimator = {"kind": "logistic", "standardize": standardize}
    result, model = infer(DATA | {"y": TWO}, estimator), sm.Logit(TWO == "yes", DESIGN).fit(disp=0)
    assert_table(result, model, 1e-6)
    found = [result["metrics"][name]["value"] for name in ("deviance", "null_deviance", "r_squared")]
    assert_allclose(found, [-2 * model.llf, -2 * model.llnull, model.prsquared], rtol=1e-6)
    many = infer(DATA | {"y": THREE}, estimator)
    assert_table(many, sm.MNLogit(np.unique(THREE, return_inverse=True)[1], DESIGN).fit(disp=0), 1e-6)
    assert (field(many, "class"), set(field(many, "against"))) == (["b"] * 5 + ["c"] * 5, {"a"})


def test_least_squares_on_two_classes_is_the_linear_probability_model():
    assert_table(infer(DATA | {"y": TWO}, {"kind": "linear"}), sm.OLS(1.0 * (TWO == "yes"), DESIGN).fit())


def in_raw_units(intercepts, slopes):
    """From scikit-learn's coefficients on the standardised indicators."""
    slopes = np.atleast_2d(slopes) / ONE_HOT.std(0)
    intercepts = intercepts - slopes @ ONE_HOT.mean(0) + slopes[:, 1]
    return np.column_stack([intercepts, slopes[:, 0], slopes[:, 2:4] - slopes[:, 1:2], slopes[:, 4]]).ravel()


@pytest.mark.parametrize(
    ("estimator", "model", "y", "sign"),
    [
        ({"kind": "ridge", "alpha": 30}, linear_model.Ridge(30), Y, 1),
        ({"kind": "lasso", "alpha": 0.1}, linear_model.Lasso(0.1, tol=1e-12), Y, 1),
        ({"kind": "logistic", "alpha": 4}, linear_model.LogisticRegression(C=0.25, tol=1e-10), TWO, 1),
        ({"kind": "lda"}, discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr"), TWO, 1),
        ({"kind": "linear_svm", "C": 1, "tol": 1e-9}, svm.SVR(kernel="linear", tol=1e-9), Y, 1),
        ({"kind": "linear_svm", "tol": 1e-9}, svm.SVC(kernel="linear", tol=1e-9), TWO, 1),
        ({"kind": "linear_svm", "tol": 1e-9}, svm.SVC(kernel="linear", tol=1e-9), THREE, -1),
    ],
)
def test_other_linear_fits_give_scikit_learns_estimates_only(estimator, model, y, sign):
    result = infer(DATA | {"y": y}, estimator | {"standardize": True}, importance=False)
    model.fit((ONE_HOT - ONE_HOT.mean(0)) / ONE_HOT.std(0), y)
    assert_allclose(field(result, "estimate"), sign * in_raw_units(model.intercept_, model.coef_), 1e-3, 1e-5)
    assert {row[name] for row in result["coefficients"] for name in ("std_error", "p_value", "interval")} == {None}
    assert "importance" not in result


@pytest.mark.parametrize(("kind", "y"), [("linear", Y), ("polynomial", Y), ("logistic", TWO)])
def test_collinear_columns_are_named_and_the_others_keep_their_errors(kind, y):
    estimator = {"kind": kind} | ({"degree": 1} if kind == "polynomial" else {})
    result = infer(DATA | {"twice": 2 * Z, "y": y}, estimator)
    alone = infer(DATA | {"y": y}, estimator)
    assert result["collinear"] == ["z", "twice"]
    assert any("'z', 'twice'" in note for note in result["notes"])
    assert_allclose(field(result, "std_error")[:4], field(alone, "std_error")[:4], rtol=1e-6)
    assert field(result, "p_value")[4:] == [None, None]
    assert np.dot(field(result, "estimate")[4:], [1, 2]) == pytest.approx(field(alone, "estimate")[4])
    assert infer(DATA | {"c": np.full(N, 1e-9), "y": y}, estimator)["collinear"] == ["intercept", "c"]
    assert infer(DATA | {"c": np.zeros(N), "y": y}, estimator)["collinear"] == ["c"]


def test_the_powers_of_an_indicator_are_collinear():
    result = infer({"b": G == "q", "z": Z, "y": Y}, {"kind": "polynomial", "degree": 3})
    assert result["collinear"] == ["b", "b^2", "b*z", "b^3", "b^2*z"]


def test_a_fit_with_no_spare_rows_or_no_residual_has_no_tests():
    saturated = infer({"x": [0, 1], "y": [1, 3]}, {"kind": "linear"})
    assert (field(saturated, "estimate"), field(saturated, "interval")) == (pytest.approx([1, 2]), [None, None])
    assert saturated["metrics"]["residual_sd"]["value"] is None
    perfect = infer({"x": X, "y": 0.1 * X + 3}, {"kind": "linear"})
    assert (field(perfect, "std_error"), field(perfect, "p_value")) == ([0, 0], [None, None])


def test_separation_takes_the_tests_of_just_the_coefficients_that_run_off():
    complete = infer({"x": X, "z": Z, "y": np.where(X > 1e4, "yes", "no")}, {"kind": "logistic"})
    assert field(complete, "p_value") == field(complete, "std_error") == [None] * 3
    assert any("separation" in note for note in complete["notes"])
    partly = infer(DATA | {"y": np.where(G == "r", "no", TWO)}, {"kind": "logistic"})
    rest = sm.Logit((TWO == "yes")[G != "r"], np.delete(DESIGN, 3, axis=1)[G != "r"]).fit(disp=0)
    assert "no maximum" in (level := partly["coefficients"].pop(3))["note"]
    assert level["p_value"] is None
    assert_table(partly, rest, 1e-5)


@pytest.mark.parametrize(
    ("estimator", "parameter", "values"),
    [
        ({"kind": "linear"}, "n_features", [3, 1, 2]),
        ({"kind": "polynomial"}, "degree", [2, 0, 1]),
        ({"kind": "lasso"}, "alpha", [0.1, 0]),
        ({"kind": "tree"}, "max_depth", [2, 1]),
    ],
)
def test_a_sweep_point_equals_the_unswept_run(estimator, parameter, values):
    def numbers(point):
        rows = [*point.get("coefficients", []), *point.get("rules", [])]
        found = [row.get(name) or 0 for row in rows for name in ("estimate", "std_error", "prediction")]
        return found + [each["increase"]["value"] for each in point["importance"]]

    sweep = {"parameter": parameter, "values": values}
    for point in infer(DATA | {"y": Y}, estimator, sweep=sweep)["sweep"]["points"]:
        alone = infer(DATA | {"y": Y}, estimator | {parameter: point["value"]})
        assert_allclose(numbers(point), numbers(alone), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(("y", "linear"), [(Y, "linear"), (TWO, "logistic")])
def test_a_gam_of_lines_has_the_linear_models_effects(y, linear):
    result = infer(DATA | {"y": y}, {"kind": "gam", "df": 1, "standardize": True})
    line, (x, g, _) = infer(DATA | {"y": y}, {"kind": linear}), result["partial_effects"]
    slope, gaps = line["coefficients"][1], np.array(x["x"]) - X.mean()
    assert_allclose([x["x"][0], x["x"][-1]], [X.min(), X.max()])
    assert_allclose(x["effect"], slope["estimate"] * gaps, rtol=1e-6)
    assert_allclose(x["std_error"], slope["std_error"] * abs(gaps), rtol=1e-6)
    assert g["x"] == ["p", "q", "r"]
    assert_allclose(np.subtract(g["effect"][1:], g["effect"][0]), field(line, "estimate")[2:4], rtol=1e-6)
    for name, metric in line["metrics"].items():
        assert result["metrics"][name]["value"] == pytest.approx(metric["value"], rel=1e-6)


@pytest.mark.parametrize("standardize", [False, True])
def test_a_trees_rules_part_the_rows_as_scikit_learn_does(standardize):
    result = infer(DATA | {"y": Y}, {"kind": "tree", "max_depth": 4, "standardize": standardize})
    expected, met = tree.DecisionTreeRegressor(max_depth=4).fit(ONE_HOT, Y).predict(ONE_HOT), np.zeros(N)
    assert any(condition.startswith("g ") for rule in result["rules"] for condition in rule["conditions"])
    for rule in result["rules"]:
        rows = np.all([eval(condition, dict(DATA)) for condition in rule["conditions"]], axis=0)
        assert rows.sum() == rule["rows"]
        assert_allclose(expected[rows], rule["prediction"])
        met += rows
    assert (met == 1).all()


def test_a_large_tree_lists_its_top():
    result = run({"analysis": "inference", "population": SINE, "estimator": {"kind": "tree"}, "sample": {"n": 900}})
    assert 250 < len(result["rules"]) <= 500
    assert sum(rule["rows"] for rule in result["rules"]) == 900
    assert any("900 leaves" in note for note in result["notes"])


RESULT = TypeAdapter(InferenceResult)


@pytest.mark.parametrize(("kind", "task"), LEARNERS)
def test_every_estimator_answers_on_awkward_rows_or_refuses_at_once(kind, task):
    read = kind in ("linear", "polynomial", "ridge", "lasso", "logistic", "lda", "linear_svm", "gam", "tree")
    for name in AWKWARD if read else ["one row", "categories"]:
        body = {"analysis": "inference", "estimator": definition(kind, task), "sample": {"rows": awkward(name, task)}}
        try:
            prepare(body)
        except Refusal:
            assert all(pointer.startswith("/estimator") for pointer in refusal(body))
            continue
        result = run(body)
        assert RESULT.validate_python(result) == result
        assert "importance" in result or any("no importance" in note for note in result["notes"])


def test_what_cannot_be_done_is_refused():
    body = {"analysis": "inference", "estimator": {"kind": "ridge"}, "sample": {"rows": [{"x": 0, "y": 0}]}}
    assert list(refusal(body | {"replicates": 10})) == ["/replicates"]
    assert list(refusal(body | {"estimator": {"kind": "pca"}})) == ["/estimator/kind"]
    wide = SINE | {"features": [{"name": "x", "distribution": "normal", "count": 500}], "mean": "x1"}
    sweep = {"parameter": "alpha", "values": list(range(300))}
    assert list(refusal(body | {"population": wide, "sample": {"n": 9}, "sweep": sweep})) == ["/sweep/values"]
