"""Least squares, polynomials, ridge and the lasso against exact arithmetic and scikit-learn."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.linear_model import Lasso, LassoLars, Ridge
from sklearn.preprocessing import PolynomialFeatures

from tests.core.estimators.fitting import estimator, incidents, labels, numbers, predict, train
from truerisk.core.estimators.linear import MINIMUM_NORM


def rational_ridge(x, y, alpha=0):
    """Fitted values from the normal equations, solved with no rounding."""
    design = np.array([[Fraction(1), *map(Fraction, row)] for row in x])
    system = np.column_stack([design.T @ design, design.T @ np.array([Fraction(each) for each in y])])
    for index in range(1, len(system)):
        system[index, index] += Fraction(alpha)
    for index in range(len(system)):
        pivot = system[index] / system[index, index]
        system -= np.outer(system[:, index], pivot)
        system[index] = pivot
    return (design @ system[:, -1]).astype(float)


def raw_powers(degree):
    """As ill-conditioned as NIST's Filip problem. Its x are eighths, so that their powers are exact."""
    rng = np.random.default_rng(0)
    x = -rng.integers(24, 72, 60) / 8
    return (
        x,
        np.sin(x) + 0.1 * rng.normal(size=60),
        np.array([[Fraction(v) ** (d + 1) for d in range(degree)] for v in x]),
    )


@pytest.mark.parametrize("degree", [10, 20])
def test_polynomial_agrees_with_rational_arithmetic(degree):
    x, y, powers = raw_powers(degree)
    assert_allclose(predict(estimator("polynomial", degree=degree), x, y, x), rational_ridge(powers, y), atol=1e-9)


@pytest.mark.parametrize(("kind", "alpha"), [("linear", None), ("ridge", 1e-6), ("ridge", 1.0), ("lasso", 0)])
def test_raw_powers_agree_with_rational_arithmetic(kind, alpha):
    _, y, powers = raw_powers(10)
    definition = estimator(kind) if alpha is None else estimator(kind, alpha=alpha)
    assert_allclose(predict(definition, powers, y, powers), rational_ridge(powers, y, alpha or 0), atol=2e-6)


@pytest.mark.parametrize("alpha", [1e-12, 1, 1e12])
def test_ridge_in_wildly_unequal_units_agrees_with_rational_arithmetic(alpha):
    x, y, _ = numbers(30, 4)
    x = x * [1e-8, 1, 1e8, 1] + [0, 0, 0, 1e9]
    swept = predict(estimator("ridge"), x, y, x, sweep=("alpha", [alpha, *range(1, 8)]))[0]
    assert_allclose(swept, rational_ridge(x, y, alpha), atol=1e-6)


def test_polynomial_in_several_features_is_least_squares_on_their_products():
    x, y, at = numbers()
    expand = PolynomialFeatures(3).fit_transform
    expected = expand(at) @ np.linalg.lstsq(expand(x), y)[0]
    assert_allclose(predict(estimator("polynomial", degree=3), x, y, at), expected, atol=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
def test_every_number_of_features_gives_the_pseudo_inverse(intercept):
    x, y, at = numbers(12, 30)
    swept = predict(estimator("linear", intercept=intercept), x, y, at, sweep=("n_features", range(1, 31)))
    middle, level = x.mean(0) * intercept, y.mean() * intercept
    for count, found in enumerate(swept, start=1):
        slopes = np.linalg.pinv((x - middle)[:, :count], rcond=1e-12) @ (y - level)
        assert_allclose(found, level + (at - middle)[:, :count] @ slopes, atol=1e-7)


def test_collinear_columns_are_reported_and_a_category_alone_is_not():
    x, y, _ = numbers()
    x[:, 1] = np.arange(60) % 3
    assert incidents(estimator("linear"), x, y, levels={1: 4}) == set()
    x[:, 2] = 2 * x[:, 0]
    assert incidents(estimator("linear"), x, y, levels={1: 4}) == {MINIMUM_NORM}


def test_an_unseen_level_is_the_mean_of_the_seen_ones():
    assert_allclose(predict(estimator("linear"), [0, 0, 0, 1], [1.0, 1, 1, 5], [2], levels={0: 3}), [3])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("size", [(60, 5), (20, 20), (15, 40)])
def test_ridge_agrees_with_scikit_learn(size, intercept):
    x, y, at = numbers(*size)
    alphas = np.logspace(-9, 4, 14).tolist()
    swept = predict(estimator("ridge", intercept=intercept), x + 3, y, at, sweep=("alpha", alphas))
    for alpha, found in zip(alphas, swept, strict=True):
        expected = Ridge(alpha, fit_intercept=intercept, solver="svd").fit(x + 3, y).predict(at)
        assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("size", [(60, 5), (21, 20), (15, 40)])
def test_lasso_agrees_with_least_angle_regression(size):
    x, y, at = numbers(*size)
    alphas = [0.01, 5, 1e-5, 0.3, 1e-3]
    swept = predict(estimator("lasso"), x, y, at, sweep=("alpha", alphas))
    for alpha, found in zip(alphas, swept, strict=True):
        assert_allclose(found, LassoLars(alpha).fit(x, y).predict(at), atol=1e-5)


@pytest.mark.parametrize("alpha", [1e-10, 1e-13, 1e-100])
def test_a_vanishing_alpha_on_wide_rows_gives_the_interpolant_of_least_absolute_sum(alpha):
    x, y, _ = numbers(15, 40)
    least = linprog(np.repeat([1, 0], [80, 2]), A_eq=np.column_stack([x, -x, np.ones((15, 2)) * [1, -1]]), b_eq=y).x
    found = train(estimator("lasso", alpha=alpha), x, y).fit.coefficients.ravel()
    assert_allclose(found, least[:40] - least[40:80], atol=1e-6)


def test_lasso_on_correlated_raw_powers_meets_the_optimality_conditions():
    x = np.random.default_rng(0).uniform(50, 200, 80)
    y, powers, alpha = 40 * np.exp(-x / 80), x[:, None] ** [1, 2, 3, 4], 0.01
    trained = train(estimator("lasso", alpha=alpha), powers, y)
    slopes, residuals = trained.fit.coefficients.ravel(), y - trained.predict(powers).ravel()
    pulls, slack = (powers - powers.mean(0)).T @ residuals / 80, 1e-9 * powers.std(0)
    assert not trained.incidents().counts
    assert (abs(pulls) <= alpha + slack).all()
    assert (abs(pulls - alpha * np.sign(slopes)) <= slack)[slopes != 0].all()


def test_lasso_on_classes_sums_to_one_and_keeps_the_indicators_order():
    x, y, at = labels()
    found = predict(estimator("lasso", alpha=0.05), x, y, at)
    expected = Lasso(0.05, tol=1e-12).fit(x, np.eye(3)[y]).predict(at)
    assert_allclose(found, expected + (1 - expected.sum(1, keepdims=True)) / 3, atol=1e-7)


def minimum_norm_predictions(x, y, at, intercept=True):
    middle, level = x.mean(0) * intercept, y.mean() * intercept
    return level + (at - middle) @ np.linalg.lstsq(x - middle, y - level, rcond=1e-10)[0]


def test_every_wide_fit_of_a_large_batch_is_the_minimum_norm_one():
    rng, counts = np.random.default_rng(0), [20, 29, 30, 31, 36, 60]
    x, y, at = rng.normal(size=(120, 30, 60)), rng.normal(size=(120, 30)), rng.normal(size=(5, 60))
    # Nearly dependent first columns leave more rounding in the dimension that centring removes.
    x[7, :, 28] = x[7, :, 0] + 1e-5 * x[7, :, 28]
    found = train(estimator("linear"), x, y, sweep=("n_features", counts)).predict(at)[..., 0]
    for each, (value, count) in product(range(120), enumerate(counts)):
        expected = minimum_norm_predictions(x[each, :, :count], y[each], at[:, :count])
        assert_allclose(found[each, :, value], expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("kind", ["linear", "ridge"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("repeats", [1, 2, 8])
def test_a_wide_fit_to_repeated_rows_is_the_minimum_norm_one(kind, intercept, repeats):
    definition = estimator(kind, intercept=intercept, **({"alpha": 1e-30} if kind == "ridge" else {}))
    for seed in range(10):
        x, y, at = numbers(20, 45, seed)
        x[:repeats], y[:repeats] = x[-repeats:], y[-repeats:] + seed % 2
        assert_allclose(predict(definition, x, y, at), minimum_norm_predictions(x, y, at, intercept), atol=1e-8)


def test_a_wide_fit_far_from_the_origin_is_the_minimum_norm_one():
    x, y, at = numbers(21, 45)
    x, at = (1000 * x).round(), (1000 * at).round()
    assert_allclose(predict(estimator("linear"), x + 1e9, y, at + 1e9), minimum_norm_predictions(x, y, at), atol=1e-8)


@pytest.mark.parametrize(("n", "width"), [(21, 45), (14, 12)])
@pytest.mark.parametrize("definition", [estimator("linear"), estimator("ridge", alpha=1e-15)])
def test_repeated_rows_far_from_the_origin_get_the_fit_that_they_get_near_it(definition, n, width):
    x, y, at = numbers(n, width)
    x, at = (100 * x).round(), (100 * at).round()
    x[:5] = x[-5:]
    assert_allclose(predict(definition, x + 1e9, y, at + 1e9), minimum_norm_predictions(x, y, at), atol=1e-6)


def test_leaving_one_out_far_from_the_origin_is_a_refit_or_asks_for_one():
    x, y, _ = numbers(21, 45)
    x, definition = (100 * x).round(), estimator("ridge", alpha=2)
    ((_, found),) = train(definition, x + 1e9, y).leave_one_out_chunks()
    refits = np.ravel([predict(definition, np.delete(x, i, 0), np.delete(y, i), x[i, None]) for i in range(21)])
    assert not (abs(found.ravel() - refits) > 1e-6).any()
