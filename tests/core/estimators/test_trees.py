"""Trees and their ensembles against scikit-learn and enumeration, and where scikit-learn's float32 falls short."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.core.estimators.fitting import estimator, labels, numbers, predict, train
from truerisk.core.errors import Refusal
from truerisk.core.estimators.trees.columns import Columns
from truerisk.core.estimators.trees.cuts import Search
from truerisk.core.estimators.trees.gains import Entropy, Squares
from truerisk.core.estimators.trees.growth import Grower

SETTINGS = [
    {"max_depth": 3, "min_samples_leaf": 10},
    {"min_samples_split": 60, "min_samples_leaf": 20},
    {"max_leaf_nodes": 6},
    {"max_leaf_nodes": 15, "min_samples_leaf": 8},
    {"max_leaf_nodes": 9, "ccp_alpha": 200},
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
            reached = nodes.children[reached, 1 - goes_left]
        assert_allclose(nodes.value[reached], trained.predict(at + 1e9)[0, :, value])
        assert nodes.rows[~nodes.forks].sum() == 80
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


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("settings", [{"max_leaf_nodes": 5}, {"ccp_alpha": 0.03}, {"min_impurity_decrease": 0.025}])
def test_impurities_are_in_scikit_learns_units(criterion, classes, settings):
    x, y, _ = labels(600, classes=classes)
    expected = DecisionTreeClassifier(criterion=criterion, **settings).fit(x, y).predict_proba(x)
    assert_allclose(predict(estimator("tree", criterion=criterion, **settings), x, y, x), expected)


def impurity(y, weights, criterion):
    """Summed over the rows."""
    mean = np.average(y, axis=0, weights=weights)
    return weights.sum() * entr(mean).sum() if criterion == "entropy" else weights @ np.square(y - mean).sum(1)


def assert_best_splits(nodes, node, x, y, weights, criterion, leaf):
    def after(left):
        return sum(impurity(y[side], weights[side], criterion) for side in (left, ~left))

    cuts = [column <= value for column in x.T for value in np.unique(column)]
    allowed = [left for left in cuts if min(left.sum(), (~left).sum()) >= leaf]
    assert nodes.rows[node] == len(x)
    assert_allclose(nodes.value[node], np.average(y, axis=0, weights=weights), atol=1e-12)
    assert nodes.forks[node] == bool(allowed and np.ptp(y, axis=0).any())
    if nodes.forks[node]:
        left = x[:, nodes.column[node]] <= nodes.threshold[node]
        assert after(left) == pytest.approx(min(map(after, allowed)), abs=1e-9)
        for child, side in zip(nodes.children[node], (left, ~left), strict=True):
            assert_best_splits(nodes, child, x[side], y[side], weights[side], criterion, leaf)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("criterion", "outputs"), [("squared_error", 1), ("gini", 2), ("gini", 3), ("entropy", 3)])
def test_every_split_is_the_best_by_enumeration_with_repeated_values_and_rows(criterion, outputs, seed):
    rng, leaf = np.random.default_rng(seed), 1 + seed % 3
    x = rng.integers([2, 5, 40], size=(2, 40, 3)).astype(float)
    # Indicators of two categories, the second without one of its levels.
    x = np.dstack([np.eye(4)[rng.integers(4, size=(2, 40))], x, 3 * np.eye(7, 6)[rng.integers(7, size=(2, 40))] - 1])
    y = rng.normal(size=(2, 40, 1)).round(1) if outputs == 1 else np.eye(outputs)[rng.integers(outputs, size=(2, 40))]
    drawn = rng.multinomial(40, [1 / 40] * 40, 2) if seed % 2 else rng.random((2, 40)) < 0.8
    search = Search(Columns(x), Entropy if criterion == "entropy" else Squares, tried=13, leaf=leaf)
    nodes = Grower(search, None, 2, None, 0, 0).grow(rng.integers(2**62, size=2), y.transpose(2, 0, 1), drawn)
    for root, kept in enumerate(drawn > 0):
        assert_best_splits(nodes, root, x[root, kept], y[root, kept], 1.0 * drawn[root, kept], criterion, leaf)


def test_a_sample_that_is_searched_in_pieces_agrees_with_scikit_learn():
    x, y, at = numbers(40_000)
    x, at, settings = x.round(2), at.round(2) + 0.001, {"max_depth": 7, "min_samples_leaf": 50}
    expected = DecisionTreeRegressor(**settings).fit(x, y).predict(at)
    assert_allclose(predict(estimator("tree", **settings), x, y, at), expected)


@pytest.mark.parametrize("data", [numbers, labels])
@pytest.mark.parametrize(
    "definition",
    [
        estimator("tree", max_features=2),
        estimator("tree", max_leaf_nodes=20),
        estimator("random_forest", n_estimators=40),
        estimator("boosting", n_estimators=5, subsample=0.5),
    ],
)
def test_a_replicate_gets_the_same_fit_in_any_batch(definition, data):
    samples = [data(400, 4, seed=seed) for seed in range(30)]
    x, y, at = (np.array(each) for each in zip(*samples, strict=True))
    x[::2] = x[::2].round(1)
    together = train(definition, x, y).predict(at[0])
    for each in (0, 17, 29):
        assert_array_equal(train(definition, x[each], y[each], replicates=[each]).predict(at[0])[0], together[each])


@pytest.mark.parametrize("kind", ["tree", "bagging", "random_forest", "boosting"])
def test_the_shortcuts_for_indicators_change_no_tree(kind):
    (x, y, at), rng = numbers(300), np.random.default_rng(0)
    x, at = (np.hstack([each, np.eye(70)[rng.integers(70, size=len(each))]]) for each in (x, at))
    y += x[:, 3:] @ rng.normal(size=70)
    # Beside a replicate whose columns are all continuous, no category is found.
    batch = np.array([x, rng.normal(size=x.shape)]), np.array([y, y])
    definition = estimator(kind, **({} if kind == "tree" else {"n_estimators": 15}))
    assert_array_equal(train(definition, *batch).predict(at)[0].ravel(), predict(definition, x, y, at))


def test_a_depth_sweep_with_drawn_columns_is_one_fit():
    (x, y, at), tree = numbers(100, 6), estimator("tree", max_features=2)
    assert tree.fits_once("max_depth")
    for depth, found in zip((6, 2, 40), predict(tree, x, y, at, sweep=("max_depth", (6, 2, 40))), strict=True):
        assert_array_equal(found, predict(tree.revised(max_depth=depth), x, y, at))


def test_cuts_that_tie_within_a_column_are_each_chosen_equally_often():
    x = np.broadcast_to([[0.0], [1], [2]], (900, 3, 1))
    found = train(estimator("tree", max_depth=1), x, np.tile([0.0, 1, 0], (900, 1))).predict(x[0])
    assert_allclose(found.mean(0).ravel(), [0.25, 0.5, 0.25], atol=0.04)


def test_every_set_of_columns_is_drawn_equally_often():
    # Column j alone puts j + 1 rows on the wrong side, so the best of two drawn columns is the lower one.
    x = np.arange(40.0)[:, None] - 100 * (39 - np.arange(40)[:, None] <= np.arange(5))
    x, y = np.broadcast_to(x, (4000, 40, 5)), np.tile(np.arange(40) // 20 * 1.0, (4000, 1))
    grown = train(estimator("tree", max_depth=1, max_features=2), x, y).fit.grown
    assert_allclose(np.bincount(grown.column[:4000], minlength=5) / 4000, [0.4, 0.3, 0.2, 0.1, 0], atol=0.035)


def test_a_node_draws_on_when_its_columns_are_constant():
    x = np.hstack([np.zeros((30, 5)), np.eye(30)])
    assert_array_equal(predict(estimator("tree", max_features=1), x, np.arange(30.0), x), np.arange(30))


def test_a_split_that_gains_nothing_is_made_for_what_lies_below_it():
    x = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    assert_array_equal(predict(estimator("tree"), x, np.array([0, 1, 1, 0]), x)[:, 1], [0, 1, 1, 0])


def test_an_outlier_does_not_blur_the_splits_beside_it():
    x, y, at = numbers(200)
    x[0], y[0], tree = 50, 1e30, estimator("tree", max_depth=4)
    assert_allclose(predict(tree, x, y, at), predict(tree.revised(max_depth=3), x[1:], y[1:], at))


def test_boosting_without_a_class_is_boosting_of_the_others():
    (x, y, at), boosting = labels(classes=2), estimator("boosting", n_estimators=10)
    found = predict(boosting, x, 2 * y, at)
    assert_allclose(found[:, ::2], predict(boosting, x, y, at))
    assert not found[:, 1].any()
