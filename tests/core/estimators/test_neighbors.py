"""K nearest neighbours against enumeration and scikit-learn."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsRegressor

from tests.core.estimators.fitting import estimator, numbers, predict, train


def shared_means(x, y, at, ks):
    """The rule as it is stated: nearer rows count in full, and those at the k-th distance share what is left."""
    squares = np.square(at[:, None] - x).sum(2)
    for k in ks:
        edge = np.sort(squares)[:, k - 1, None]
        nearer, tied = squares < edge, squares == edge
        yield (nearer + tied * (k - nearer.sum(1, keepdims=True)) / tied.sum(1, keepdims=True)) @ y / k


def test_ties_give_the_mean_over_every_order_of_the_rows():
    x, y, at = np.array([0, 1, 1, 2, 3, 3]), np.array([1.0, 2, 4, 8, 16, 32]), np.arange(-1, 8) / 2
    orders = np.array(list(permutations(range(6))))
    nearest = np.argsort(abs(x[orders][:, None] - at[:, None]), kind="stable")
    expected = np.take_along_axis(y[orders][:, None], nearest, axis=2).cumsum(2).mean(0) / np.arange(1, 7)
    assert_allclose(predict(estimator("knn"), x, y, at, sweep=("k", range(1, 7))), expected.T)


@pytest.mark.parametrize("width", [1, 2, 5])
@pytest.mark.parametrize(("n", "ks"), [(30, [30, 1, 7, 29]), (1500, [1, 2, 9]), (150, range(1, 151))])
@pytest.mark.parametrize("grid", [2, 12, 5000])
def test_whole_number_features_follow_the_stated_rule(width, n, ks, grid):
    rng = np.random.default_rng(0)
    x, y, at = rng.integers(grid, size=(n, width)), rng.normal(size=n), rng.integers(2 * grid, size=(60, width)) / 2
    assert_allclose(predict(estimator("knn"), x, y, at, sweep=("k", ks)), list(shared_means(x, y, at, ks)), atol=1e-10)


@pytest.mark.parametrize("ks", [[1], [2, 1, 64, 7], [999, 1000]])
def test_distinct_rows_on_a_line_follow_the_stated_rule_at_ties_and_beyond_the_ends(ks):
    rng = np.random.default_rng(0)
    x, y, at = rng.permutation(1200)[:1000, None], rng.normal(size=1000), np.arange(-9, 2410)[:, None] / 2
    found = predict(estimator("knn"), x / 10, y, at / 10, sweep=("k", ks))
    assert_allclose(found, list(shared_means(x, y, at, ks)), atol=1e-10)


@pytest.mark.parametrize("width", [1, 2])
def test_ties_that_rounding_hides_are_still_ties(width):
    x, at = (np.pad(np.array(each)[:, None], [(0, 0), (0, width - 1)]) for each in ([0.1, 0.3, 0.9], [0.2]))
    assert_allclose(predict(estimator("knn", k=1), x, [0.0, 1, 9], at), [0.5])


@pytest.mark.parametrize("size", [(200, 1), (200, 3), (3000, 1), (3000, 2), (500, 40), (3001, 12)])
def test_knn_far_from_the_origin_agrees_with_scikit_learn_near_it(size):
    x, y, at = numbers(*size)
    x, at = x + 1e9, at + 1e9
    for k, found in zip([1, 5, 20], predict(estimator("knn"), x, y, at, sweep=("k", [1, 5, 20])), strict=True):
        assert_allclose(found, KNeighborsRegressor(k).fit(x - 1e9, y).predict(at - 1e9), atol=1e-10)


@pytest.mark.parametrize("width", [1, 8])
def test_tight_clusters_far_apart_and_class_shares_follow_the_stated_rule(width):
    rng = np.random.default_rng(0)
    x, at = (rng.normal(size=(n, width)) + 1e8 * rng.integers(2, size=(n, 1)) for n in (900, 60))
    y, ks = rng.integers(3, size=900), [1, 3, 7]
    expected = list(shared_means(x, np.eye(3)[y], at, ks))
    assert_allclose(predict(estimator("knn"), x, y, at, sweep=("k", ks)), expected, atol=0)


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("distinct", [True, False])
def test_leaving_one_out_follows_the_stated_rule_on_the_other_rows(width, distinct):
    rng, ks = np.random.default_rng(0), [1, 4, 9]
    x, y = rng.choice(400 * width, (300, width), replace=not distinct), rng.integers(2, size=300)
    ((_, found),) = train(estimator("knn"), x, y, sweep=("k", ks)).leave_one_out_chunks()
    for row in range(300):
        expected = shared_means(np.delete(x, row, axis=0), np.delete(y, row), x[row, None], ks)
        assert_allclose(found[0, row, :, 1], np.ravel(list(expected)))


def test_the_listed_neighbours_carry_the_prediction():
    x, y = np.array([0, 1, 1, 3, 5]), np.array([1.0, 2, 4, 8, 16])
    trained = train(estimator("knn", k=2), x, y)
    assert trained.fit.neighbors(np.array([0.0]))[0] == [(0, 0, 0.5), (1, 1, 0.25), (2, 1, 0.25)]
    assert trained.predict(np.zeros((1, 1))).item() == 2
