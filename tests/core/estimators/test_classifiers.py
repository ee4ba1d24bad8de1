"""Logistic regression, LDA, QDA and naive Bayes against statsmodels, scikit-learn and closed forms."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from tests.core.estimators.fitting import estimator, incidents, labels, predict, train
from truerisk.core.estimators.gaussian import NO_SPREAD, SINGULAR_CLASS
from truerisk.core.estimators.logistic import SEPARATED
from truerisk.core.estimators.scikit import NOT_CONVERGED


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("width", [3, 60])
def test_logistic_is_the_maximum_likelihood_fit_of_statsmodels(classes, width):
    x, y, at = labels(20 * width + 140, width, classes)
    y[::2] = np.sort(y[::2])
    expected = sm.MNLogit(y, sm.add_constant(x)).fit(disp=False).predict(sm.add_constant(at))
    assert_allclose(predict(estimator("logistic"), x, y, at), expected, atol=1e-10)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("size", [(90, 3), (15, 40), (80, 100)])
def test_logistic_alpha_is_one_over_scikit_learns_c(classes, size):
    x, y, at = labels(*size, classes=classes)
    expected = LogisticRegression(C=0.25, tol=1e-12, solver="newton-cholesky").fit(x, y).predict_proba(at)
    assert_allclose(predict(estimator("logistic", alpha=4), x, y, at), expected, atol=1e-8)


def is_separable(x, y):
    """Whether some scores put no row's class below another, and some row's above: a linear programme."""
    design, classes = np.column_stack([np.ones(len(x)), x]), np.eye(y.max() + 1)
    margins = np.array(
        [np.kron(classes[own] - other, row) for row, own in zip(design, y, strict=True) for other in classes]
    )
    return -linprog(-margins.sum(0), -margins, np.zeros(len(margins)), bounds=(-1, 1)).fun > 1e-7


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("discrete", [False, True])
def test_separation_is_reported_exactly_where_a_linear_programme_finds_it(classes, discrete):
    samples = [labels(4 * classes, 2, classes, seed) for seed in range(100)]
    x, y = (np.array([sample[part] for sample in samples]) for part in (0, 1))
    x = np.round(x) if discrete else x
    found = train(estimator("logistic"), x, y).fit.incidents()
    expected = [is_separable(*sample) for sample in zip(x, y, strict=True)]
    assert 5 < sum(expected) < 95
    assert found[SEPARATED][:, 0].tolist() == expected
    assert not found[NOT_CONVERGED].any()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("rows", [1, 400])
def test_separation_among_many_columns_is_found_even_of_one_row(classes, rows):
    x, y = np.random.default_rng(0).normal(size=(900, 60)), np.arange(900) % classes
    assert incidents(estimator("logistic"), x, y) == set()
    x[:, 0] = (y == 0) & (np.arange(900) < rows * classes)
    assert incidents(estimator("logistic"), x, y) == {SEPARATED}


def test_shrunken_lda_on_more_columns_than_rows_agrees_with_scikit_learn():
    x, y, at = labels(14, 30)
    expected = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3).fit(x, y).predict_proba(at)
    assert_allclose(predict(estimator("lda", shrinkage=0.3), x, y, at), expected, atol=1e-9)
    assert_allclose(predict(estimator("lda"), x, y, x), np.eye(3)[y], atol=1e-9)


def test_a_separated_fit_still_classifies_its_rows_and_a_penalty_ends_the_separation():
    x, y = [0, 1, 2, 3], [0, 0, 1, 1]
    assert_allclose(predict(estimator("logistic"), x, y, x), np.eye(2)[y], atol=1e-9)
    assert incidents(estimator("logistic", alpha=0.01), x, y) == set()


@pytest.mark.parametrize(
    ("definition", "oracle"),
    [
        (estimator("lda"), LinearDiscriminantAnalysis()),
        (estimator("lda", shrinkage=0.3), LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3)),
        (estimator("qda"), QuadraticDiscriminantAnalysis()),
        (estimator("qda", reg_param=0.3), QuadraticDiscriminantAnalysis(reg_param=0.3)),
        (estimator("naive_bayes"), GaussianNB()),
    ],
)
@pytest.mark.parametrize("classes", [2, 4])
def test_gaussian_classifiers_agree_with_scikit_learn(definition, oracle, classes):
    x, y, at = labels(91, classes=classes)
    assert_allclose(predict(definition, x, y, at), oracle.fit(x, y).predict_proba(at), atol=1e-7)


@pytest.mark.parametrize("kind", ["logistic", "lda", "qda", "naive_bayes"])
def test_units_and_a_constant_column_change_nothing(kind):
    x, y, at = labels()
    moved = [np.column_stack([each * [1e-9, 1e9, 1] + [0, 0, 1e6], np.full(len(each), 0.1)]) for each in (x, at)]
    assert_allclose(predict(estimator(kind), moved[0], y, moved[1]), predict(estimator(kind), x, y, at), atol=1e-7)


@pytest.mark.parametrize("kind", ["logistic", "lda", "qda"])
def test_a_category_is_the_same_as_its_indicators_less_one(kind):
    x, y, at = labels(150)
    x[:, 2], at[:, 2] = np.arange(150) % 3, np.arange(40) % 3
    coded = [np.column_stack([each[:, :2], each[:, 2] == 1, each[:, 2] == 2]) for each in (x, at)]
    found = predict(estimator(kind), x, y, at, levels={2: 3})
    assert_allclose(found, predict(estimator(kind), coded[0], y, coded[1]), atol=1e-8)
    assert incidents(estimator(kind), x, y, levels={2: 3}) == set()


@pytest.mark.parametrize("standardize", [False, True])
def test_naive_bayes_counts_the_levels_of_categories(standardize):
    rng = np.random.default_rng(0)
    x, y = rng.integers(3, size=(50, 2)), rng.integers(2, size=50)
    found = predict(estimator("naive_bayes", standardize=standardize), x, y, x, levels={0: 3, 1: 3})
    assert_allclose(found, CategoricalNB().fit(x, y).predict_proba(x), atol=1e-12)


def test_a_class_with_one_row_takes_the_pooled_variance():
    x, y, at = [-1, 1, 4], [0, 0, 1], np.array([0.0, 2, 5])
    densities = np.array([2 * np.exp(-(at**2) / 2), np.exp(-((at - 4) ** 2) * 0.75) * 1.5**0.5])
    assert_allclose(predict(estimator("qda"), x, y, at), (densities / densities.sum(0)).T)
    assert incidents(estimator("qda"), x, y) == {SINGULAR_CLASS}


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_a_column_that_gives_the_class_away_decides_it(kind):
    x, y, _ = labels(classes=2)
    x[:, 0] = y / 10
    assert_allclose(predict(estimator(kind), x, y, x), np.eye(2)[y], atol=1e-12)
    assert incidents(estimator(kind), x, y) == {NO_SPREAD}


def test_a_far_point_keeps_a_positive_probability_for_every_class():
    x, y, _ = labels()
    assert (predict(estimator("qda"), x, y, [[1e4, 0, 0]]) > 0).all()


@pytest.mark.parametrize("kind", ["lda", "qda"])
@pytest.mark.parametrize("seed", range(10))
def test_a_wide_fit_depends_on_neither_the_order_of_the_rows_nor_the_origin(kind, seed):
    x, y, at = labels(14, 13 + seed, seed=seed)
    x, at = (100 * x).round(), (100 * at).round()
    found = predict(estimator(kind), x[::-1] + 1e9, y[::-1], at + 1e9)
    assert_allclose(found, predict(estimator(kind), x, y, at), atol=1e-4)
