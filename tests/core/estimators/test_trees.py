"""Trees and their ensembles against scikit-learn, and where scikit-learn's float32 falls short."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.core.estimators.fitting import estimator, labels, numbers, predict, train
from truerisk.core.errors import Refusal

SETTINGS = [
    {"max_depth": 3, "min_samples_leaf": 10},
    {"min_samples_split": 60, "min_samples_leaf": 20},
    {"max_leaf_nodes": 6},
    {"ccp_alpha": 300},
    {"min_impurity_decrease": 300},
]


@pytest.mark.parametrize("settings", SETTINGS)
def test_regression_tree_agrees_with_scikit_learn(settings):
    x, y, at = numbers(300)
    expected = DecisionTreeRegressor(**settings).fit(x, 100 * y).predict(at)
    assert_allclose(predict(estimator("tree", **settings), x, 100 * y, at), expected)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_classification_tree_agrees_with_scikit_learn(criterion):
    x, y, at = labels(400)
    expected = DecisionTreeClassifier(criterion=criterion, max_depth=2).fit(x, y).predict_proba(at)
    assert_allclose(predict(estimator("tree", criterion=criterion, max_depth=2), x, y, at), expected)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("data", [numbers, labels])
def test_a_deep_tree_read_at_a_depth_is_the_tree_grown_to_it_ties_included(data, seed):
    (x, y, _), at = data(120, 4, seed=seed), np.random.default_rng(1).normal(size=(500, 4))
    swept = predict(estimator("tree"), x, y, at, sweep=("max_depth", range(1, 13)), seed=seed)
    for depth, found in enumerate(swept, start=1):
        assert_allclose(found, predict(estimator("tree", max_depth=depth), x, y, at, seed=seed), atol=1e-12)


def test_columns_that_tie_are_each_chosen_equally_often():
    x = np.broadcast_to([[0.0, 1, 0], [1, 0, 1]], (900, 2, 3))
    found = train(estimator("tree"), x, np.tile([0.0, 1], (900, 1))).predict(np.array([[1.0, 1, 0], [0, 0, 0]]))
    assert_allclose(found.mean(0).ravel(), 1 / 3, atol=0.07)


@pytest.mark.parametrize("kind", ["tree", "bagging", "random_forest", "boosting"])
@pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e-12, 0), (1e60, 0)])
def test_units_change_nothing(kind, scale, shift):
    x, y, at = numbers(50, 1)
    moved = predict(estimator(kind), x * scale + shift, y * scale + shift, at * scale + shift)
    assert_allclose((moved - shift) / scale, predict(estimator(kind), x, y, at), atol=1e-5)


def test_values_that_float32_merges_are_still_told_apart():
    x = np.array([-1e9, -1 - 1e-12, -1, -1e-60, 0, 1e-60, 1, 1 + 1e-15, 1 + 2e-15, 1e9])
    y = np.arange(10.0) % 3
    assert_array_equal(predict(estimator("tree"), x, y, x), y)


def test_the_nodes_give_the_same_predictions_with_thresholds_at_exact_midpoints():
    x, y, at = labels(80)
    trained = train(estimator("tree"), x + 1e9, y, sweep=("max_depth", [3, 30]))
    for value in (0, 1):
        nodes, reached = trained.fit.nodes(value), np.zeros(len(at), dtype=int)
        for _ in range(30):
            goes_left = at[np.arange(len(at)), nodes.column[reached]] + 1e9 <= nodes.threshold[reached]
            child = np.where(goes_left, nodes.left[reached], nodes.right[reached])
            reached = np.where(child < 0, reached, child)
        assert_allclose(nodes.value[reached], trained.predict(at + 1e9)[0, :, value])
        assert nodes.rows[nodes.left < 0].sum() == 80
    assert train(estimator("tree"), [0.1, 0.2, 0.4, 0.7], [0.1, 0.1, 0.3, 0.3]).fit.nodes().threshold[0] == 0.1 + 0.2


def test_boosting_agrees_with_scikit_learn_at_every_stage():
    x, y, at = numbers(200)
    settings = {"learning_rate": 0.3, "max_depth": 2, "min_samples_leaf": 15}
    expected = list(GradientBoostingRegressor(n_estimators=20, **settings).fit(x, y).staged_predict(at))
    assert_allclose(
        predict(estimator("boosting", **settings), x, y, at, sweep=("n_estimators", range(1, 21))), expected
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_boosted_probabilities_agree_with_scikit_learn(classes):
    x, y, at = labels(401, classes=classes)
    settings = {"n_estimators": 15, "max_depth": 1, "min_samples_leaf": 15}
    expected = GradientBoostingClassifier(**settings).fit(x, y).predict_proba(at)
    assert_allclose(predict(estimator("boosting", **settings), x, y, at), expected)


@pytest.mark.parametrize(("kind", "columns"), [("bagging", 1.0), ("random_forest", 1)])
def test_a_large_forest_approaches_scikit_learns(kind, columns):
    x, y, at = numbers(40)
    forest = RandomForestRegressor(300, max_features=columns, random_state=0).fit(x, y)
    spread = np.std([tree.predict(at) for tree in forest.estimators_], axis=0) * (2 / 300) ** 0.5
    assert (abs(predict(estimator(kind, n_estimators=300), x, y, at) - forest.predict(at)) < 5 * spread).all()


def test_a_whole_number_counts_columns_and_a_decimal_shares_them():
    assert [estimator("tree", max_features=each).columns_tried(None, 9) for each in (1, 1.0, 0.5, 3.0)] == [1, 9, 4, 3]
    with pytest.raises(Refusal, match="/max_features: give a count"):
        estimator("tree", max_features=2.5)
    with pytest.raises(Refusal, match="/max_features: max_features is 4, but there are only 3"):
        train(estimator("random_forest", max_features=4), *numbers()[:2])
