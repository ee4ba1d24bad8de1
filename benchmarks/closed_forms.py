"""Requests whose answers are known in closed form, and which no exact rule covers."""

import math
from dataclasses import dataclass
from typing import Any

from scipy.stats import chi2, norm

Json = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """`truths` maps a path in the result to its value. With a `baseline`, the paths are in the paired difference."""

    name: str
    request: Json
    truths: dict[str, float]
    baseline: Json | None = None


def _regression(mean: Any, sd: float = 0, count: int | None = None, **feature: Any) -> Json:
    features = [{"name": "x", "distribution": "uniform", "count": count} | feature]
    return {"kind": "regression", "features": features, "mean": mean, "noise": {"sd": sd}}


def _gaussians(shift: list[float], variance: float = 1) -> Json:
    first = {"class": "a", "mean": [0] * len(shift)}
    return {"kind": "mixture", "components": [first, {"class": "b", "mean": shift, "covariance": variance}]}


def _risk(population: Json, formula: str) -> Json:
    estimator = {"kind": "formula", "formula": formula}
    return {"analysis": "risk", "population": population, "estimator": estimator, "sample": {"n": 2}}


def _replicated(population: Json, n: int, kind: str, more: Json | None = None, **parameters: Any) -> Json:
    request = {"analysis": "bias_variance", "population": population, "sample": {"n": n}}
    return request | {"estimator": {"kind": kind, **parameters}} | (more or {})


def _least_squares_risk(n: int, p: int) -> float:
    """With an intercept, on Gaussian features, at noise 1."""
    return (n + 1) * (n - 2) / (n * (n - p - 2))


_RAMP = {
    "kind": "classification",
    "features": [{"name": "x", "distribution": "uniform"}],
    "probabilities": {"no": "1 - x", "yes": "x"},
}
_COIN = {"kind": "table", "rows": [{"x": 0, "y": "yes", "probability": 0.7}, {"x": 0, "y": "no", "probability": 0.3}]}
_PURE_NOISE = _regression(3, sd=2)
_LINEAR = _regression({"coefficients": [1, -1, 0, 0, 0]}, 1, 5, distribution="normal")
_WIDE = _regression({"coefficients": [1] + [0] * 19}, 1, 20, distribution="normal")
_SUM_OF_20 = " + ".join(f"x{i + 1}" for i in range(20))
_NEAREST_ON_RAMP = 1 / 3 + 35 / (2 * 11 * 12 * 13)
# Where the densities N(0, I) and N(0, 4I) in 8 dimensions cross, as a squared radius.
_CROSSING = 8 * math.log(4) / (1 - 1 / 4)

CASES = [
    Case(
        "Smooth risk, 1-D",
        _risk(_regression("exp(x)"), "1"),
        {"metrics/population_risk": (math.e**2 - 1) / 2 - 2 * (math.e - 1) + 1},
    ),
    Case("Risk of a step, 1-D", _risk(_regression("x > 0.37"), "x > 0.5"), {"metrics/population_risk": 0.13}),
    Case(
        "Risk of a 1-NN fit, 1-D",
        {
            "analysis": "risk",
            "population": _regression("x"),
            "estimator": {"kind": "knn", "k": 1},
            "sample": {"rows": [{"x": 0.1, "y": 0.3}, {"x": 0.5, "y": 0.4}, {"x": 0.9, "y": 1}]},
        },
        {"metrics/population_risk": (0.3**3 + 0.1**3 + 0.3**3 + 0.3**3) / 3},
    ),
    Case(
        "Risk of a disc, 2-D",
        _risk(_regression("x1^2 + x2^2 < 1", count=2), "0"),
        {"metrics/population_risk": math.pi / 4},
    ),
    Case(
        "Smooth risk, 20-D",
        _risk(_regression(f"exp(({_SUM_OF_20}) / 10)", count=20, distribution="normal"), "0"),
        {"metrics/population_risk": math.exp(0.4)},
    ),
    Case(
        "Bayes error of a ramp, 1-D",
        {"analysis": "bayes_error", "population": _RAMP},
        {"metrics/bayes_error": 1 / 4, "metrics/nearest_neighbor_limit": 1 / 3},
    ),
    Case(
        "Two Gaussians, 2-D",
        {"analysis": "bayes_error", "population": _gaussians([1.2, 1.6])},
        {"metrics/bayes_error": norm.cdf(-1)},
    ),
    Case(
        "Nested Gaussians, 8-D",
        {"analysis": "bayes_error", "population": _gaussians([0] * 8, 4)},
        {"metrics/bayes_error": (chi2.sf(_CROSSING, 8) + chi2.cdf(_CROSSING / 4, 8)) / 2},
    ),
    Case(
        "Two Gaussians, 20-D",
        {"analysis": "bayes_error", "population": _gaussians([4 / math.sqrt(20)] * 20)},
        {"metrics/bayes_error": norm.cdf(-2)},
    ),
    Case(
        "Least squares, n = 40, 5-D",
        _replicated(_LINEAR, 40, "linear"),
        {
            "metrics/population_risk": _least_squares_risk(40, 5),
            "metrics/empirical_risk": 34 / 40,
            "metrics/bias_squared": 0,
            "metrics/variance": _least_squares_risk(40, 5) - 1,
        },
    ),
    Case(
        "Minimum norm, n = 10, 20-D",
        _replicated(_WIDE, 10, "linear", intercept=False),
        {"metrics/population_risk": 1.5 + 10 / 9, "metrics/bias_squared": 1 / 4},
    ),
    Case(
        "Mean of two points on a sine",
        _replicated(_regression("sin(pi*x)", low=-1, high=1), 2, "constant"),
        {"metrics/bias_squared": 1 / 2, "metrics/variance": 1 / 4},
    ),
    Case(
        "4-NN on pure noise, n = 50",
        _replicated(_PURE_NOISE, 50, "knn", k=4),
        {"metrics/variance": 1, "metrics/empirical_risk": 3},
    ),
    Case(
        "Mean of pure noise, n = 10",
        _replicated(_PURE_NOISE, 10, "constant"),
        {"metrics/median_risk": 4 + 0.4 * chi2.median(1)},
    ),
    Case(
        "1-NN on a ramp, n = 10",
        _replicated(_RAMP, 10, "knn", k=1),
        {"metrics/population_risk": _NEAREST_ON_RAMP, "metrics/variance_effect": _NEAREST_ON_RAMP - 1 / 4},
    ),
    Case(
        "1-NN on one toss of a coin",
        _replicated(_COIN, 1, "knn", k=1),
        {"metrics/variance_effect": 0.12, "metrics/variance_rate": 0.3},
    ),
    Case(
        "Majority class, sloping odds",
        _replicated(_RAMP | {"probabilities": {"no": "0.6 - x / 2", "yes": "0.4 + x / 2"}}, 3, "constant"),
        {"metrics/bias_effect": 0.02, "metrics/bias_rate": 0.2},
    ),
    Case(
        "Brier loss of class shares",
        _replicated(_COIN, 10, "constant", {"loss": "brier"}),
        {"metrics/variance": 0.042},
    ),
    Case(
        "Fixed design, at a point",
        _replicated(
            _regression("2*x + 1.5", 1, high=5),
            4,
            "linear",
            {"sample": {"rows": [{"x": x} for x in (1, 2, 3, 4)]}, "redraw": "noise", "at": [{"x": 2}]},
            intercept=False,
        ),
        {"at/0/metrics/bias": -0.5, "at/0/metrics/bias_squared": 0.25, "at/0/metrics/variance": 4 / 30},
    ),
    Case(
        "Paired: 5-NN less 4-NN",
        _replicated(_PURE_NOISE, 50, "knn", k=5),
        {"metrics/population_risk": 4 / 5 - 4 / 4},
        _replicated(_PURE_NOISE, 50, "knn", k=4),
    ),
    Case(
        "Paired: 5 features less 4",
        _replicated(_LINEAR, 40, "linear"),
        {"metrics/population_risk": _least_squares_risk(40, 5) - _least_squares_risk(40, 4)},
        _replicated(_LINEAR, 40, "linear", n_features=4),
    ),
]
