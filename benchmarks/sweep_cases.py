"""The sweeps that are timed, each with a scikit-learn model to refit and a careful user's one-fit loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Lasso, LinearRegression, Ridge, lasso_path
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

from benchmarks.timing import Json
from truerisk.core.catalogue import POPULATIONS

Array = np.ndarray


@dataclass(frozen=True)
class SweepCase:
    """`careful` maps training rows, points and the values to predictions `[point, value]`."""

    title: str
    population: Json
    n: int
    kind: str
    parameter: str
    values: Sequence[float]
    model: Callable[[Any], Any]
    careful: Callable[[Array, Array, Array, Any], Array]
    floor: int
    replicates: int = 200
    # The refit loop is timed on this many, and scaled up.
    refitted: int = 20


def _neighbor_means(x: Array, y: Array, points: Array, ks: Array) -> Array:
    nearest = NearestNeighbors(n_neighbors=ks.max()).fit(x).kneighbors(points, return_distance=False)
    return y[nearest].cumsum(1)[:, ks - 1] / ks


def _polynomials(x: Array, y: Array, points: Array, degrees: Array) -> Array:
    basis, at = (np.polynomial.legendre.legvander(2 * each[:, 0] - 1, degrees.max()) for each in (x, points))
    q, r = np.linalg.qr(basis)
    return at @ (np.linalg.inv(r) * (q.T @ y)).cumsum(1)[:, degrees]


def _ridges(x: Array, y: Array, points: Array, alphas: Array) -> Array:
    u, s, vt = np.linalg.svd(x - x.mean(0), full_matrices=False)
    return y.mean() + (points - x.mean(0)) @ (vt.T @ ((s * (u.T @ y))[:, None] / (s[:, None] ** 2 + alphas)))


def _lassos(x: Array, y: Array, points: Array, alphas: Array) -> Array:
    return y.mean() + (points - x.mean(0)) @ lasso_path(x - x.mean(0), y - y.mean(), alphas=alphas)[1][:, ::-1]


def _minimum_norms(x: Array, y: Array, points: Array, counts: Array) -> Array:
    slopes = np.zeros((x.shape[1], len(counts)))
    for column, count in zip(slopes.T, counts, strict=True):
        column[:count] = np.linalg.lstsq((x - x.mean(0))[:, :count], y - y.mean())[0]
    return y.mean() + (points - x.mean(0)) @ slopes


def _depths(x: Array, y: Array, points: Array, depths: Array) -> Array:
    tree = DecisionTreeRegressor(max_depth=depths.max()).fit(x, y)
    paths = tree.decision_path(points)
    steps = np.minimum(paths.indptr[:-1, None] + depths, paths.indptr[1:, None] - 1)
    return tree.tree_.value[paths.indices[steps], 0, 0]


def _stages(x: Array, y: Array, points: Array, counts: Array) -> Array:
    model = GradientBoostingRegressor(n_estimators=counts.max()).fit(x, y)
    return np.array(list(model.staged_predict(points)))[counts - 1].T


def _forest(count: int) -> RandomForestRegressor:
    """With the service's default of a third of the columns at each split."""
    return RandomForestRegressor(count, max_features=1 / 3)


def _running_means(x: Array, y: Array, points: Array, counts: Array) -> Array:
    trees, points = _forest(counts.max()).fit(x, y).estimators_, points.astype(np.float32)
    return np.cumsum([tree.predict(points, check_input=False) for tree in trees], axis=0)[counts - 1].T / counts


def _linear_population(width: int) -> Json:
    features = [{"name": "x", "distribution": "normal", "count": width}]
    return {
        "kind": "regression",
        "features": features,
        "mean": {"coefficients": [1 / (j + 1) for j in range(width)]},
        "noise": {"sd": 1},
    }


_SINE, _FRIEDMAN = POPULATIONS["noisy-sine"], POPULATIONS["friedman-1"]

# fmt: off
CASES = [
    SweepCase(
        "KNN, sine, n = 200, k = 1…100", _SINE, 200, "knn", "k", range(1, 101),
        KNeighborsRegressor, _neighbor_means, floor=150, refitted=6,
    ),
    SweepCase(
        "KNN, two classes, n = 200, odd k to 199", POPULATIONS["gaussian-mixture"], 200, "knn", "k", range(1, 200, 2),
        KNeighborsClassifier, lambda *given: _neighbor_means(*given) > 0.5, floor=200, refitted=4,
    ),
    SweepCase(
        "Polynomial, n = 100, degree 0…15", _SINE, 100, "polynomial", "degree", range(16),
        lambda degree: make_pipeline(PolynomialFeatures(degree), LinearRegression()), _polynomials,
        floor=80, refitted=200,
    ),
    SweepCase(
        "Ridge, p = 50, n = 100, 50 penalties", _linear_population(50), 100, "ridge", "alpha",
        np.logspace(-2, 3, 50).tolist(), Ridge, _ridges, floor=60, refitted=100,
    ),
    SweepCase(
        "Lasso, the same", _linear_population(50), 100, "lasso", "alpha",
        np.logspace(-3, 0, 50).tolist(), Lasso, _lassos, floor=15, refitted=100,
    ),
    SweepCase(
        "Minimum norm, n = 100, 10…300 features", _linear_population(300), 100, "linear", "n_features",
        range(10, 301, 10),
        lambda count: make_pipeline(FunctionTransformer(lambda x: x[:, :count]), LinearRegression()), _minimum_norms,
        floor=15, refitted=50,
    ),
    SweepCase(
        "Tree, Friedman 1, n = 500, depth 1…12", _FRIEDMAN, 500, "tree", "max_depth", range(1, 13),
        lambda depth: DecisionTreeRegressor(max_depth=depth), _depths, floor=6, refitted=200,
    ),
    SweepCase(
        "Boosting, n = 300, 1…200 stages, 30 replicates", _FRIEDMAN, 300, "boosting", "n_estimators", range(1, 201),
        lambda count: GradientBoostingRegressor(n_estimators=count), _stages, floor=70, replicates=30, refitted=2,
    ),
    SweepCase(
        "Forest, n = 300, 1…100 trees, 30 replicates", _FRIEDMAN, 300, "random_forest", "n_estimators", range(1, 101),
        _forest, _running_means, floor=35, replicates=30, refitted=2,
    ),
]
# fmt: on
