"""Each estimator beside the model that a careful user would fit in its place."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.interpolate import BarycentricInterpolator, RBFInterpolator, make_smoothing_spline
from sklearn import cluster, decomposition, discriminant_analysis, ensemble, linear_model, svm
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, SplineTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from benchmarks.timing import Json

_FEATURES = [{"name": "x", "distribution": "uniform", "count": 6}]
NUMBERS = {"kind": "regression", "features": _FEATURES, "mean": "3*sin(3*x1*x2) + 2*x3^2 - x4", "noise": {"sd": 0.5}}
CLASSES = {"kind": "threshold", "population": NUMBERS, "cutoff": 1.7}
LEVELS = NUMBERS | {
    "features": [
        {"name": "x", "distribution": "uniform", "count": 2},
        *({"name": f"g{count}", "distribution": "categorical", "levels": [*range(count)]} for count in (8, 14, 16, 41)),
    ],
    "mean": '3*sin(3*x1*x2) + (g8 == "1") - (g16 == "2")',
}
CURVE = NUMBERS | {"features": [{"name": "x", "distribution": "uniform"}], "mean": "exp(x)*cos(7*x)"}


class FromScipy(RegressorMixin, BaseEstimator):
    """`build(x, y)` gives a function of the points."""

    def __init__(self, build: Callable[[Any, Any], Callable[[Any], Any]]) -> None:
        self.build = build

    def fit(self, x: Any, y: Any) -> "FromScipy":
        self.function_ = self.build(x, y)
        return self

    def predict(self, x: Any) -> Any:
        return self.function_(x)


def _spline(x: Any, y: Any) -> Callable[[Any], Any]:
    order = np.argsort(x[:, 0])
    spline = make_smoothing_spline(x[order, 0], y[order], lam=1e-3)
    return lambda points: spline(points[:, 0])


def _interpolant(x: Any, y: Any) -> Callable[[Any], Any]:
    polynomial = BarycentricInterpolator(x[:, 0], y)
    return lambda points: polynomial(points[:, 0])


@dataclass(frozen=True)
class Rival:
    """`sizes` are the small and the large n."""

    kind: str
    model: Any
    large: int
    parameters: Json = field(default_factory=dict)
    population: Json = field(default_factory=lambda: NUMBERS)
    small: int = 130
    remark: str = ""

    @property
    def estimator(self) -> Json:
        return {"kind": self.kind, **self.parameters}


def _scaled(model: Any) -> Any:
    return make_pipeline(StandardScaler(), model)


_NETWORK = MLPRegressor(hidden_layer_sizes=(32,), learning_rate_init=0.01, max_iter=50, n_iter_no_change=50)

SUPERVISED = [
    Rival("constant", DummyRegressor(), 200_000),
    Rival("linear", linear_model.LinearRegression(), 200_000),
    Rival("polynomial", make_pipeline(PolynomialFeatures(2), linear_model.LinearRegression()), 50_000),
    Rival("knn", KNeighborsRegressor(), 15_000),
    Rival("interpolator", FromScipy(_interpolant), 300, population=CURVE, small=20),
    Rival("ridge", linear_model.Ridge(), 200_000),
    Rival("lasso", linear_model.Lasso(0.01), 200_000, {"alpha": 0.01}),
    Rival(
        "logistic", linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8), 100_000, {}, CLASSES
    ),
    Rival("lda", discriminant_analysis.LinearDiscriminantAnalysis(), 100_000, population=CLASSES),
    Rival("qda", discriminant_analysis.QuadraticDiscriminantAnalysis(), 100_000, population=CLASSES),
    Rival("naive_bayes", GaussianNB(), 100_000, population=CLASSES),
    Rival("smoothing_spline", FromScipy(_spline), 5_000, population=CURVE),
    Rival("thin_plate_spline", FromScipy(lambda x, y: RBFInterpolator(x, y, smoothing=0.1)), 1_500, {"smoothing": 0.1}),
    Rival("gam", make_pipeline(SplineTransformer(n_knots=3), linear_model.LinearRegression()), 30_000),
    Rival("tree", DecisionTreeRegressor(), 20_000),
    Rival("bagging", ensemble.BaggingRegressor(n_estimators=30), 2_000, {"n_estimators": 30}),
    Rival(
        "random_forest",
        ensemble.RandomForestRegressor(30, max_features=2),
        4_000,
        {"n_estimators": 30, "max_features": 2},
    ),
    Rival("boosting", ensemble.GradientBoostingRegressor(n_estimators=50), 3_000, {"n_estimators": 50}),
    Rival("linear_svm", _scaled(svm.SVC(kernel="linear", tol=1e-4)), 3_000, population=CLASSES),
    Rival("kernel_svm", _scaled(svm.SVC(tol=1e-4)), 3_000, population=CLASSES),
    Rival("neural_network", _scaled(_NETWORK), 5_000, {"epochs": 50}),
]


def _on_levels(kind: str, model: Any, parameters: Json) -> Rival:
    indicators = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    encoder = make_column_transformer((indicators, [2, 3, 4, 5]), remainder="passthrough")
    return Rival(kind, make_pipeline(encoder, model), 8_000, parameters, LEVELS, remark=", 79 indicators")


_LEAVES = {"n_estimators": 50, "max_depth": None, "max_leaf_nodes": 16}
# Shapes that suit growing trees level by level the least.
AWKWARD_TREES = [
    _on_levels("tree", DecisionTreeRegressor(), {}),
    _on_levels(
        "random_forest", ensemble.RandomForestRegressor(20, max_features=9), {"n_estimators": 20, "max_features": 9}
    ),
    Rival("boosting", ensemble.GradientBoostingRegressor(**_LEAVES), 2_000, _LEAVES, remark=", 16 leaves"),
]
UNSUPERVISED = [
    Rival("kmeans", cluster.KMeans(4, n_init=10), 50_000, {"k": 4}),
    Rival("hierarchical", cluster.AgglomerativeClustering(4), 4_000, {"k": 4}),
    Rival("pca", decomposition.PCA(2), 200_000, {"n_components": 2}),
    Rival("factor_analysis", decomposition.FactorAnalysis(2), 50_000, {"n_components": 2}),
]
