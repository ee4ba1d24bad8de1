"""Smoothing splines, thin-plate splines and additive models against scipy and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline, RBFInterpolator, make_smoothing_spline

from tests.core.estimators.fitting import estimator, incidents, labels, numbers, predict, train
from truerisk.core.errors import Refusal
from truerisk.core.estimators.smoothing_spline import FEW_KNOTS
from truerisk.core.estimators.thin_plate import CROWDED


@pytest.mark.parametrize("penalty", [1e-5, 0.01, 10])
def test_smoothing_spline_is_scipys_at_the_penalty_with_that_trace(penalty):
    rng = np.random.default_rng(0)
    knots, counts = np.cumsum(rng.uniform(0.02, 0.3, 25)), rng.integers(1, 4, 25)
    x, at = np.repeat(knots, counts), np.linspace(knots[0], knots[-1], 50)
    y = np.sin(x) + rng.normal(size=len(x))
    df = np.trace(make_smoothing_spline(knots, np.eye(25), counts, penalty)(knots))
    means = np.add.reduceat(y, np.cumsum(counts) - counts) / counts
    expected = make_smoothing_spline(knots, means, counts, penalty)(at)
    assert_allclose(predict(estimator("smoothing_spline", df=float(df)), x, y, at), expected, atol=1e-6)


@pytest.mark.parametrize("spread", [lambda u: u, lambda u: np.exp(12 * u), lambda u: np.round(4 * u) + 1e-9 * u + 1e3])
def test_the_trace_is_df_however_unevenly_the_knots_lie(spread):
    x, dfs = spread(np.random.default_rng(0).random(30)), [2, 2.001, 3, 4.5, 12, 29, 29.999, 30]
    rows = np.broadcast_to(x[:, None], (30, 30, 1))
    smoothers = train(estimator("smoothing_spline"), rows, np.eye(30), sweep=("df", dfs)).predict(x[:, None])
    # The problem's own condition: a slope between the closest knots is carried across the whole range.
    rounding = np.finfo(float).eps * np.ptp(x) / np.diff(np.sort(x)).min()
    assert_allclose(np.trace(smoothers)[:, 0], dfs, atol=1e-7 + rounding, rtol=0)


def test_the_ends_of_df_are_the_line_and_the_natural_interpolant():
    x, y, at = numbers(20, 1)
    line, through = predict(estimator("smoothing_spline"), x, y, at, sweep=("df", [2, 20]))
    assert_allclose(line, np.polyval(np.polyfit(x[:, 0], y, 1), at[:, 0]), atol=1e-10)
    spline = CubicSpline(np.sort(x[:, 0]), y[np.argsort(x[:, 0])], bc_type="natural")
    inside = np.clip(at[:, 0], x.min(), x.max())
    assert_allclose(through, spline(inside) + spline(inside, 1) * (at[:, 0] - inside), atol=1e-8)


def test_a_smoothing_spline_on_many_rows_reproduces_a_line_and_follows_a_curve():
    x, at = np.random.default_rng(0).random(20_000), np.linspace(0.1, 0.9, 9)
    assert_allclose(predict(estimator("smoothing_spline", df=4), x, 3 * x, at), 3 * at, atol=1e-9)
    assert_allclose(predict(estimator("smoothing_spline", df=40), x, np.sin(6 * x), at), np.sin(6 * at), atol=1e-4)


def test_more_df_than_distinct_values_passes_through_their_means():
    x, y = [0, 0, 1, 1, 2], [0.0, 2, 5, 7, 1]
    assert_allclose(predict(estimator("smoothing_spline", df=4), x, y, [0, 1, 2]), [1, 6, 1])
    assert incidents(estimator("smoothing_spline", df=4), x, y) == {FEW_KNOTS}
    with pytest.raises(Refusal, match="/df: df is 6"):
        train(estimator("smoothing_spline", df=6), x, y)


@pytest.mark.parametrize("width", [1, 2, 4])
def test_thin_plate_spline_agrees_with_scipy(width):
    x, y, at = numbers(40, width)
    smoothings = [0, 1e-3, 0.1, 1, 100, 1e4, 1e7]
    swept = predict(estimator("thin_plate_spline"), 7 * x + 1e6, y, 7 * at + 1e6, sweep=("smoothing", smoothings))
    for smoothing, found in zip(smoothings, swept, strict=True):
        assert_allclose(found, RBFInterpolator(7 * x, y, smoothing=smoothing)(7 * at), atol=2e-6)


def test_thin_plate_spline_takes_repeated_rows_as_scipy_does():
    x, y, at = numbers(40, 2)
    x = np.round(x)
    expected = RBFInterpolator(x, y, smoothing=0.5)(at)
    assert_allclose(predict(estimator("thin_plate_spline", smoothing=0.5), x, y, at), expected, atol=1e-9)


def test_the_default_smoothing_does_not_depend_on_units_and_beats_both_extremes():
    x, y, at = numbers(150, 2)
    found = predict(estimator("thin_plate_spline"), x, y, at)
    assert_allclose(predict(estimator("thin_plate_spline"), 1e5 * x, 1e3 * y, 1e5 * at), 1e3 * found, rtol=1e-6)
    extremes = predict(estimator("thin_plate_spline"), x, y, at, sweep=("smoothing", [0, 1e9]))
    errors = np.square([found, *extremes] - np.sin(2 * at[:, 0]) - at[:, 1]).mean(1)
    assert errors.argmin() == 0


def test_rows_too_close_to_interpolate_are_reported():
    x, y, _ = numbers(20, 2)
    x[1] = x[0] + 1e-12
    assert incidents(estimator("thin_plate_spline", smoothing=0), x, y) == {CROWDED}
    assert_allclose(predict(estimator("thin_plate_spline", smoothing=0), x, y, x[2:]), y[2:], atol=1e-2)


def natural_basis(training, points, df):
    """The truncated-power basis of The Elements of Statistical Learning (5.4), centred on the training rows."""
    knots = np.quantile(np.unique(training), np.linspace(0, 1, df + 1))
    cubes = np.maximum(np.concatenate([training, points])[:, None] - knots, 0) ** 3
    d = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    basis = np.column_stack([np.concatenate([training, points]), d[:, :-1] - d[:, -1:]])
    return basis[len(training) :] - basis[: len(training)].mean(0)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_gam_and_its_partial_effects_agree_with_statsmodels(classes):
    x, y, at = labels(300, 2, classes) if classes else numbers(100, 2)
    design, new = ([np.ones((len(z), 1)), *(natural_basis(x[:, j], z[:, j], 3) for j in (0, 1))] for z in (x, at))
    oracle = sm.MNLogit(y, np.hstack(design)).fit(disp=False) if classes else sm.OLS(y, np.hstack(design)).fit()
    assert_allclose(predict(estimator("gam", df=3), x, y, at), oracle.predict(np.hstack(new)), atol=1e-8)
    effect, error = train(estimator("gam", df=3), x, y).fit.partial(1, at[:, 1:])
    assert_allclose(effect[:, -1], new[2] @ oracle.params.T.ravel()[-3:], atol=1e-7)
    assert_allclose(error[:, -1] ** 2, np.diag(new[2] @ oracle.cov_params()[-3:, -3:] @ new[2].T), rtol=1e-6)


def test_gam_gives_a_feature_with_few_values_one_effect_for_each():
    x, y, _ = numbers(60, 2)
    x[:, 0], x[:, 1] = np.arange(60) % 3, np.arange(60) % 2
    assert_allclose(predict(estimator("gam"), x, y, x), predict(estimator("linear"), x, y, x, levels={0: 3}))
    assert incidents(estimator("gam"), x, y) == set()
