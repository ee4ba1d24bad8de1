"""Support vector machines and neural networks against scikit-learn's own predictions."""

from itertools import islice, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from tests.core.estimators.fitting import estimator, incidents, labels, numbers, predict, train
from truerisk.core.errors import Failure
from truerisk.core.estimators.network import STILL_LEARNING
from truerisk.core.estimators.perceptrons import ACTIVATIONS, Recipe, Training
from truerisk.core.estimators.scikit import NOT_CONVERGED
from truerisk.core.estimators.svm import WIDE_TUBE

KERNELS = [
    {"kernel": "linear"},
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": 2.0},
    {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": "auto"},
    {"kernel": "sigmoid", "gamma": 0.01},
]


@pytest.mark.parametrize("kernel", KERNELS)
def test_support_vector_regression_agrees_with_scikit_learn(kernel):
    x, y, at = numbers()
    scale, settings = StandardScaler().fit(x).transform, {"C": 3, "tol": 1e-8, **kernel}
    expected = SVR(**settings).fit(scale(x), 5 * y).predict(scale(at))
    assert_allclose(predict(estimator("kernel_svm", **settings), x, 5 * y, at), expected, atol=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [2, 4])
def test_support_vector_classes_agree_with_scikit_learn(kernel, classes):
    x, y, at = labels(classes=classes)
    expected = SVC(C=3, tol=1e-8, **kernel).fit(x + 1, y).predict(at + 1)
    found = predict(estimator("kernel_svm", C=3, tol=1e-8, standardize=False, **kernel), x + 1, y, at + 1)
    assert (found[np.arange(40), expected] > 0).all()
    assert (found.max(1) == 1).mean() > 0.8


def test_the_widest_margin_lies_midway_and_a_point_on_it_is_a_tie():
    found = predict(estimator("linear_svm", C=100), [-5, 0, 2, 3], [0, 0, 1, 1], [0.99, 1.01])
    assert_allclose(found, [[1, 0], [0, 1]])
    assert_allclose(predict(estimator("linear_svm"), [0, 2], [0, 1], [1]), [[0.5, 0.5]])


def test_an_svm_reports_a_solver_that_stopped_and_a_tube_that_holds_everything():
    x, y, _ = labels(30, classes=2)
    assert incidents(estimator("linear_svm", C=1e12), x, np.arange(30) % 2) == {NOT_CONVERGED}
    assert incidents(estimator("kernel_svm", C=1), x, y / 100) == {WIDE_TUBE}


def test_a_very_narrow_kernel_memorises_the_rows():
    x, y, _ = labels(30)
    assert_allclose(predict(estimator("kernel_svm", gamma=1, standardize=False), 1e10 * x, y, 1e10 * x), np.eye(3)[y])


def test_a_kernel_that_overflows_is_named():
    x, y, _ = labels()
    with pytest.raises(Failure, match="too large"):
        train(estimator("kernel_svm", kernel="poly", gamma=1e20), x, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic"])
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("batch_size", [200, 25])
def test_the_network_is_scikit_learns_from_the_same_seed(activation, classes, batch_size):
    x, y, at = labels(classes=classes) if classes else numbers()
    y[:classes] = range(classes)
    settings = {"activation": activation, "alpha": 0.1, "batch_size": min(batch_size, len(x))}
    trained = train(estimator("neural_network", width=5, depth=2, epochs=10, **settings), x, y)
    settings |= {"learning_rate_init": 0.01, "max_iter": 10, "shuffle": batch_size < len(x)}
    settings |= {"hidden_layer_sizes": (5, 5), "random_state": trained.batch.seeds()[0]}
    scale = StandardScaler().fit(x).transform
    if classes:
        expected = MLPClassifier(**settings).fit(scale(x), y).predict_proba(scale(at))
    else:
        expected = MLPRegressor(**settings).fit(scale(x), (y - y.mean()) / y.std()).predict(scale(at))
        expected = (y.mean() + y.std() * expected)[:, None]
    assert_allclose(trained.predict(at)[0, :, 0], expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_training_loss_is_scikit_learns(classes):
    x, y, _ = labels(classes=classes) if classes else numbers()
    targets = np.eye(3)[y] if classes == 3 else 1.0 * y[:, None]
    recipe = Recipe([3, 6, targets.shape[1]], classes > 0, ACTIVATIONS["relu"], 0.5, 0.01, 25)
    losses = islice(Training(recipe, x[None], targets[None], [7]).epochs(), 8)
    settings = {"alpha": 0.5, "learning_rate_init": 0.01, "batch_size": 25, "max_iter": 8, "random_state": 7}
    expected = (MLPClassifier if classes else MLPRegressor)(hidden_layer_sizes=(6,), **settings).fit(x, y).loss_curve_
    assert_allclose(np.ravel([*losses]), expected)


def test_networks_trained_together_and_read_at_several_epochs_are_those_trained_alone():
    x, y, at = (np.array(each) for each in zip(*(labels(seed=seed) for seed in range(5)), strict=True))
    y[1], y[3], network = y[1] % 2, 2, estimator("neural_network", width=4, batch_size=40)
    together = train(network, x, y, sweep=("epochs", [9, 2, 30])).predict(at[0])
    for each, (value, epochs) in product(range(5), enumerate([9, 2, 30])):
        alone = train(network.revised(epochs=epochs), x[each], y[each], classes=3, replicates=[each])
        assert_allclose(together[each, :, value], alone.predict(at[0])[0, :, 0], atol=1e-12)


def test_a_network_that_is_still_learning_says_so():
    x, y, _ = numbers(40, 1)
    assert incidents(estimator("neural_network", epochs=12), x, y) == {STILL_LEARNING}
    assert incidents(estimator("neural_network", epochs=400), x, x[:, 0]) == set()
