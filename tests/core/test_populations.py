import math

import numpy as np
import pytest
from scipy import stats

from tests.core.requests import RAMP, SINE, UNIT, assert_covers, assert_exact, draw, refusal, run

# A sound sampler fails one such test in a hundred million.
IMPLAUSIBLE = 1e-8
LAWS = [
    ({"distribution": "uniform", "low": -1, "high": 3}, stats.uniform(-1, 4)),
    ({"distribution": "normal", "mean": 2, "sd": 3}, stats.norm(2, 3)),
    ({"distribution": "lognormal", "mu": 0.2, "sigma": 0.3}, stats.lognorm(0.3, scale=math.exp(0.2))),
    ({"distribution": "exponential", "rate": 2}, stats.expon(scale=0.5)),
    ({"distribution": "beta", "a": 2, "b": 5}, stats.beta(2, 5)),
]


def regression(features, mean=0, **more):
    return {"kind": "regression", "features": features, "mean": mean, **more}


def column(rows, name):
    return np.array([row[name] for row in rows])


def mean_square(population):
    body = {"analysis": "risk", "population": population, "estimator": {"kind": "formula", "formula": 0}}
    return run(body | {"sample": {"n": 1}})["metrics"]["population_risk"]


def bayes_error(population, **more):
    return run({"analysis": "bayes_error", "population": population, **more})


@pytest.mark.parametrize(("feature", "law"), LAWS)
def test_features_follow_scipys_laws(feature, law):
    population = regression([{"name": "x", **feature}], "x^2")
    assert stats.kstest(column(draw(population, 5000), "x"), law.cdf).pvalue > IMPLAUSIBLE
    assert_covers(mean_square(population), law.moment(4), most_error=0.01 * law.moment(4))


@pytest.mark.parametrize(
    ("noise", "law"),
    [
        ({}, stats.norm(0, 2)),
        ({"distribution": "laplace"}, stats.laplace(0, 2**0.5)),
        ({"distribution": "uniform"}, stats.uniform(-(12**0.5), 2 * 12**0.5)),
        ({"distribution": "student_t", "df": 5}, stats.t(5, scale=2 * 0.6**0.5)),
    ],
)
def test_noise_has_its_sd_and_a_threshold_uses_its_distribution_function(noise, law):
    population = regression([UNIT], noise={"sd": 2, **noise})
    assert law.std() == pytest.approx(2)
    assert stats.kstest(column(draw(population, 5000), "y"), law.cdf).pvalue > IMPLAUSIBLE
    cut = bayes_error({"kind": "threshold", "population": population, "cutoff": 1})
    assert_exact(cut["metrics"]["bayes_error"], law.sf(1))


def test_a_threshold_sample_is_the_regression_sample_cut_at_a_fraction_of_the_median():
    incomes = regression([{"name": "x", "distribution": "normal", "mean": 10}], "x", noise={"sd": 3})
    population = {"kind": "threshold", "population": incomes, "cutoff": {"fraction_of_median": 0.6}}
    cut = draw(population | {"classes": {"below": "vulnerable", "above": "secure"}}, 300)
    assert [row["y"] == "vulnerable" for row in cut] == [row["y"] < 6 for row in draw(incomes, 300)]


def test_finite_features_are_summed_exactly():
    features = [
        {"name": "b", "distribution": "bernoulli", "p": 0.2},
        {"name": "d", "distribution": "discrete", "values": [3, 1], "probabilities": [0.25, 0.75]},
        {"name": "c", "distribution": "categorical", "levels": ["z", "a"], "probabilities": [0.9, 0.1]},
    ]
    expected = 0.2 * (0.25 * math.exp(6) + 0.75 * math.exp(2)) * 0.9
    assert_exact(mean_square(regression(features, 'b * exp(d) * (c == "z")')), expected)


@pytest.mark.parametrize(
    ("distribution", "mean", "expected"),
    [
        ("normal", "x1 + x2", 3.2),
        ("normal", "x1 * x2", 1 + 2 * 0.6**2),
        ("uniform", "x1 - x2", (1 - 6 / math.pi * math.asin(0.3)) / 6),
    ],
)
def test_correlated_features_have_exact_risks_that_their_samples_bear_out(distribution, mean, expected):
    population = regression([{"name": "x", "distribution": distribution, "count": 2}], mean, correlation=0.6)
    assert_exact(mean_square(population), expected)
    squares = column(draw(population, 20_000), "y") ** 2
    assert abs(squares.mean() - expected) < 6 * stats.sem(squares)


def test_a_linear_mean_in_many_features_is_exact():
    population = regression([{"name": "x", "distribution": "uniform", "count": 300}], {"coefficients": [1] * 300})
    assert_exact(mean_square(population), 150**2 + 300 / 12)


def test_a_larger_n_extends_the_sample_and_the_noise_leaves_the_features_alone():
    assert draw(SINE, 50, seed=3)[:20] == draw(SINE, 20, seed=3)
    louder = SINE | {"noise": {"sd": 5, "distribution": "laplace"}}
    assert list(column(draw(louder, 50), "x")) == list(column(draw(SINE, 50), "x"))
    assert draw(SINE, 5, seed=1) != draw(SINE, 5, seed=2)


def test_the_order_of_keys_never_matters():
    swapped = RAMP | {"probabilities": dict(reversed(RAMP["probabilities"].items()))}
    assert draw(swapped, 50) == draw(RAMP, 50)


def test_mixture_probabilities_are_scipys_posteriors():
    full = [[2, 0.8], [0.8, 1]]
    components = [
        {"class": "a", "weight": 3, "mean": [0, 0], "covariance": full},
        {"class": "b", "weight": 1, "mean": [1, 1], "covariance": [0.5, 2]},
    ]
    population = {"kind": "mixture", "components": components}
    a, b = (
        3 * stats.multivariate_normal([0, 0], full).pdf([1, 2]),
        stats.multivariate_normal([1, 1], [0.5, 2]).pdf([1, 2]),
    )
    (at,) = bayes_error(population, at=[{"x1": 1, "x2": 2}])["at"]
    assert at["probabilities"] == pytest.approx({"a": a / (a + b), "b": b / (a + b)})
    own = [[row["x1"], row["x2"]] for row in draw(population, 40_000) if row["y"] == "a"]
    assert len(own) / 40_000 == pytest.approx(0.75, abs=0.015)
    np.testing.assert_allclose(np.cov(np.transpose(own)), full, atol=0.1)


def test_a_quadratic_on_a_mixture_is_exact():
    components = [
        {"class": "a", "weight": 3, "mean": [0, 1], "covariance": [[2, 0.8], [0.8, 1]]},
        {"class": "b", "mean": [1, 3], "covariance": [0.5, 2]},
    ]
    body = {"analysis": "unsupervised", "population": {"kind": "mixture", "components": components}}
    line = {"rows": [{"x1": 0, "x2": 0}, {"x1": 1, "x2": 1}, {"x1": 2, "x2": 2}]}
    metrics = run(body | {"estimator": {"kind": "pca", "n_components": 1}, "sample": line})["metrics"]
    assert_exact(metrics["population_risk"], (0.75 * (1 + 3 - 1.6) + 0.25 * (4 + 2.5)) / 2)


@pytest.mark.parametrize(
    ("population", "pointer"),
    [
        (regression([UNIT, UNIT]), "/population/features"),
        (regression([UNIT | {"name": "y"}]), "/population/features"),
        (regression([UNIT | {"low": 1}]), "/population/features/0/high"),
        (regression([UNIT | {"count": 10**9}]), "/population"),
        (regression([UNIT | {"count": 3}], correlation=-0.9), "/population/correlation"),
        (regression([UNIT], "log(x - 1)"), "/population/mean"),
        (regression([UNIT], {"coefficients": [1, 2]}), "/population/mean/coefficients"),
        (regression([UNIT], noise={"sd": "x - 0.5"}), "/population/noise/sd"),
        (regression([UNIT], noise={"sd": 1, "distribution": "student_t", "df": 2}), "/population/noise/df"),
        (RAMP | {"probabilities": {"no": "x", "yes": "x"}}, "/population/probabilities"),
        (
            {"kind": "mixture", "components": [{"class": "a", "mean": [0, 0], "covariance": [[1, 2], [2, 1]]}]},
            "/population/components/0/covariance",
        ),
        ({"kind": "table", "rows": [{"x": 0, "y": 1}]}, "/population/rows/0"),
        ({"kind": "gaussian"}, "/population/kind"),
    ],
)
def test_a_faulty_population_is_refused_at_its_field(population, pointer):
    body = {"analysis": "risk", "population": population, "estimator": {"kind": "constant"}, "sample": {"n": 5}}
    assert list(refusal(body)) == [pointer]


def test_far_apart_classes_with_numbers_for_names_get_a_bar_that_covers():
    population = {"kind": "mixture", "components": [{"class": 0, "mean": [0]}, {"class": 1.0, "mean": [10]}]}
    for seed in range(10):
        result = bayes_error(population, seed=seed, at=[{"x1": 9}])
        assert_covers(result["metrics"]["bayes_error"], stats.norm.sf(5), most_error=1e-4)
    assert result["at"][0]["prediction"] == "1"
