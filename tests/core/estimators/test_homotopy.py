"""The batched lasso path against scikit-learn's coordinate descent."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import lasso_path

from tests.core.estimators.fitting import estimator, train
from truerisk.core.estimators.homotopy import follow_paths

ALPHAS = np.logspace(0.5, -2.5, 12)


def samples(n, width, correlation):
    rng = np.random.default_rng(width)
    x = rng.normal(size=(6, n, width)) + correlation * rng.normal(size=(6, n, 1))
    y = x[..., 0] - x[..., -1] + rng.normal(size=(6, n))
    return x - x.mean(1, keepdims=True), y - y.mean(1, keepdims=True)


def descended(x, y):
    return np.array([lasso_path(*own, alphas=ALPHAS, tol=1e-14, max_iter=10**6)[1] for own in zip(x, y, strict=True)])


@pytest.mark.parametrize(("n", "width", "correlation"), [(40, 1, 0), (40, 12, 0), (20, 15, 3), (12, 30, 1)])
def test_paths_are_followed_through_entries_and_exits(n, width, correlation):
    x, y = samples(n, width, correlation)
    found, solved = follow_paths(x.mT @ x, (x.mT @ y[..., None])[..., 0], n * ALPHAS)
    assert solved.all()
    assert_allclose(found, descended(x, y), atol=1e-6)


def test_repeated_constant_and_tied_columns_give_the_same_fit():
    x, y = samples(16, 5, 0)
    x, y = np.concatenate([np.sign(x), -np.sign(x[..., :2]), 0 * x[..., :1]], axis=2), np.sign(y)
    x, y = x - x.mean(1, keepdims=True), y - y.mean(1, keepdims=True)
    found = train(estimator("lasso"), x, y, sweep=("alpha", ALPHAS.tolist())).predict(x)
    assert_allclose(found[..., 0], x @ descended(x, y), atol=1e-6)
