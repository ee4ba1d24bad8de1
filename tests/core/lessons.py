"""For each example, a function of the same name that asserts on its result what its description says."""

from itertools import pairwise
from math import hypot

import numpy as np
from pytest import approx

from tests.core.frames import field
from tests.core.requests import assert_covers, assert_exact, run
from truerisk.core.catalogue import ESTIMATORS, EXAMPLES, POPULATIONS


def resolved(name):
    request = dict(EXAMPLES[name].request)
    for role, built_in in (("population", POPULATIONS), ("estimator", ESTIMATORS)):
        if isinstance(request.get(role), str):
            request[role] = built_in[request[role]]
    return request


def curve(result, metric="population_risk"):
    return {point["value"]: point["metrics"][metric] for point in result["sweep"]["points"]}


def values(result, metric="population_risk"):
    return np.array([each["value"] for each in curve(result, metric).values()])


def value(result, metric="population_risk"):
    return result["metrics"][metric]["value"]


def assert_falls(*estimates):
    """Each step down is over four standard errors."""
    for high, low in pairwise(estimates):
        assert high["value"] - low["value"] > 4 * hypot(high["std_error"], low["std_error"]), (high, low)


def assert_u_shaped(result, low):
    first, *_, last = (risks := curve(result)).values()
    assert_falls(first, risks[low])
    assert_falls(last, risks[low])


def assert_trade_off(result, rigid, flexible):
    assert_falls(curve(result, "bias_squared")[rigid], curve(result, "bias_squared")[flexible])
    assert_falls(curve(result, "variance")[flexible], curve(result, "variance")[rigid])


def u_shaped_risk(result):
    assert (np.diff(values(result, "empirical_risk")) < 0).all()
    assert_u_shaped(result, 6)
    assert_trade_off(result, 2, 35)


def one_true_risk(result):
    assert_exact(result["metrics"]["irreducible_error"], 0.09)
    assert value(result) == approx(0.09 + value(result, "reducible_error"))
    assert [point["truth"] for point in result["at"]] == approx([1, 0])


def nearly_linear_truth(result):
    assert_falls(*(curve(result)[df] for df in (35, 18, 9, 2)))


def wiggly_truth(result):
    assert_falls(*(curve(result)[df] for df in (2, 6, 9, 13, 18)))
    assert (values(result, "bias_squared") > 3 * values(result, "variance"))[:5].all()


def noise_floor(result):
    assert_falls(*curve(result).values(), result["metrics"]["irreducible_error"])
    assert value(result) < 0.091


def noise_slider(result):
    assert values(result, "irreducible_error") == approx([0, 0.0625, 0.25, 1])
    assert_falls(*reversed(curve(result, "variance").values()))
    assert_covers(result["metrics"]["bias_squared"], values(result, "bias_squared")[0], 0.005)


def rigid_learning_curve(result):
    assert values(result)[-2] < 1.03 * value(result)
    assert value(result, "bias_squared") > 50 * value(result, "variance")


def flexible_learning_curve(result):
    line = curve(run(resolved("rigid-learning-curve")))
    assert_falls(curve(result)[30], line[30], line[1000], curve(result)[1000])


def bias_at_a_point(result):
    peak, middle, trough = (point["metrics"]["bias"] for point in result["at"])
    assert_falls(trough, middle, peak)
    assert_covers(middle, 0, 0.02)


def fixed_design(result):
    for k, variance in curve(result, "variance").items():
        assert_covers(variance, 0.09 / k, 0.01 / k**0.5)


def double_descent(result):
    assert_falls(*(curve(result)[width] for width in (24, 14, 2, 60)))
    assert_falls(*(curve(result)[width] for width in (36, 50, 60)))


def ridge_trades_bias_for_variance(result):
    assert_u_shaped(result, 6)
    assert_trade_off(result, 6, 0)


def bagging_cuts_variance(result):
    assert_falls(*(curve(result, "variance")[trees] for trees in (2, 25)))
    assert_covers(curve(result, "bias_squared")[1], value(result, "bias_squared"), 1)


def income_flexibility(result):
    assert_u_shaped(result, 5)
    assert_trade_off(result, 2, 16)


def income_linear_bias(result):
    assert_falls(*(curve(result, "variance")[n] for n in (300, 3000)))
    assert (values(result, "bias_squared") > 18).all()


def cross_validation(result):
    for k, risk in curve(result, "cv_risk").items():
        assert_covers(risk, curve(result)[k]["value"])
    assert values(result, "empirical_risk").argmin() == 0
    assert 4 <= result["sweep"]["best"] <= result["sweep"]["one_se"] <= 64


def hold_out(result):
    assert result["interpolates"]
    assert_covers(result["metrics"]["test_risk"], value(result))
    assert result["metrics"]["test_risk"]["std_error"] > 5 * result["metrics"]["population_risk"]["std_error"]


def bayes_error(result):
    assert (
        0.1 < value(result, "bayes_error") < value(result, "nearest_neighbor_limit") < 2 * value(result, "bayes_error")
    )


def one_neighbor(result):
    assert_exact(result["metrics"]["empirical_risk"], 0)
    assert value(result, "reducible_error") > 0.03


def choosing_k(result):
    assert_u_shaped(result, 15)
    assert value(result, "reducible_error") < 0.03


def majority_class(result):
    (_, wrongly_vulnerable), (missed, found) = result["confusion"]["population"]
    assert wrongly_vulnerable["value"] == found["value"] == 0
    assert_covers(result["metrics"]["population_risk"], missed["value"], 0.001)


def vulnerability_bayes_classifier(result):
    assert [point["prediction"] for point in result["at"]] == ["secure", "vulnerable"]
    assert all(0 < point["probabilities"]["vulnerable"] < 1 for point in result["at"])


def brier_decomposition(result):
    assert_trade_off(result, 51, 5)
    assert sum(values(result, term) for term in ("irreducible_error", "bias_squared", "variance")) == approx(
        values(result)
    )


def lda_on_twonorm(result):
    assert_falls(*curve(result).values())
    assert value(result, "reducible_error") < 0.003


def led_digits(result):
    assert value(result, "irreducible_error") == approx(0.26, abs=1e-4)
    assert (result["metrics"]["population_risk"]["method"], value(result) < 0.28) == ("exact", True)


def wild_interpolator(result):
    assert_exact(result["metrics"]["population_risk"], 1.2)
    assert (result["interpolates"], [each["prediction"] for each in result["at"]]) == (True, [0, 0])


def unseen_group(result):
    assert value(result) == approx(2.5) == value(result, "unseen_risk")
    assert_exact(result["metrics"]["sample_probability"], 0.6561)
    assert value(result, "empirical_risk") == 0


def harmless_interpolator(result):
    assert value(result, "empirical_risk") == value(result) == 0


def zero_training_risk(result):
    for point in result["sweep"]["points"]:
        assert_exact(point["metrics"]["empirical_risk"], point["value"] ** 2)
        assert point["interpolates"] == (point["value"] == 0)


def two_terms_of_risk(result):
    for noise, risk in curve(result).items():
        assert_covers(risk, noise**2 + 1 / 2 + 1 / 3 - 2 / np.pi, 1e-4)
        assert_exact(curve(result, "irreducible_error")[noise], noise**2)


def unbounded_interpolators(result):
    a, b, c, t = (value(result, name) for name in ("a", "b", "c", "target_t"))
    assert (result["unbounded"], c - 2 * t * b + t * t * a) == (True, approx(1e6))


def covered_support(result):
    assert (result["unbounded"], value(result, "a")) == (False, 0)


def intervals_cover(result):
    for coverage in field(result, "coverage"):
        assert_covers(coverage, 0.95, 0.004)


def intervals_fail(result):
    for point in result["sweep"]["points"]:
        assert_exact(point["coefficients"][1]["truth"], 0)
        assert 0.58 < point["coefficients"][1]["coverage"]["value"] < 0.74


def omitted_variable(result):
    alone, beside = (point["coefficients"][1] for point in result["sweep"]["points"])
    assert_exact(alone["truth"], 0.8)
    assert_exact(beside["truth"], 0)
    assert alone["p_value"] < 1e-6


def income_coefficients(result):
    jump = result["coefficients"][2]
    assert_covers(jump["truth"], 14, 0.1)
    assert abs(jump["estimate"] - 14) < 5 * jump["std_error"] < 7


def vulnerability_odds(result):
    education = result["coefficients"][1]
    assert (education["class"], education["statistic"] < -6, education["truth"]["value"] < 0) == (
        "vulnerable",
        True,
        True,
    )


def lasso_selects(result):
    plain, _, strong = result["sweep"]["points"]
    assert [np.count_nonzero(field(point, "estimate")[1:]) for point in (plain, strong)] == [20, 3]
    assert [truth["value"] for truth in field(strong, "truth")[1:5]] == approx([2.3, -1.3, 0.8, 0])


def forest_importance(result):
    increases = np.array([each["increase"]["value"] for each in result["importance"]])
    assert increases[:5].min() > 5 * abs(increases[5:]).max()


def additive_effects(result):
    parabola, line, nothing = (np.array(result["partial_effects"][index]["effect"]) for index in (2, 3, 5))
    assert min(parabola[0], parabola[-1]) > parabola[25] + 3
    assert (np.diff(line[::7]) > 0).all()
    assert abs(nothing).max() < 1.5


def income_rules(result):
    assert set(result["rules"][-1]["conditions"]) == {"education > 15", 'occupation == "professional"'}


def kmeans_elbow(result):
    falls = -np.diff(values(result, "empirical_risk"))
    assert falls[1] > 5 * falls[2:].max() > falls.min() > 0
    assert values(result, "adjusted_rand_index").argmax() == 2
    assert values(result, "adjusted_rand_index")[2] > 0.95


def dendrogram(result):
    assert result["clusters"]["heights"][-2] > 3 * result["clusters"]["heights"][-3]


def principal_components(result):
    shares = [each["variance_share"] for each in result["components"]]
    assert sum(shares[:2]) == approx((2.62 + 1.98) / 6, abs=0.05)
    assert shares[2] < 0.12


def hidden_factors(result):
    found = np.array([each["loadings"] for each in result["components"]])
    assert found == approx(np.kron(np.diag([0.9, 0.7]), np.ones(3)), abs=0.1)
