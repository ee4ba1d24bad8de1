"""Support vector machines, fitted by libsvm and evaluated by matrix products."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, Tag
from scipy.spatial.distance import cdist

from truerisk.core.definition import Flag, NonNegative, Number, Positive, by_shape, integer, number
from truerisk.core.degree import Degree
from truerisk.core.errors import Failure
from truerisk.core.estimators.base import Cost, Incident, Shape, Traits, kind_field, parameter, standardize_field
from truerisk.core.estimators.inputs import centre
from truerisk.core.estimators.replicates import Model, Rows
from truerisk.core.estimators.scikit import ScikitLearnEstimator
from truerisk.core.layout import Task
from truerisk.core.losses import votes
from truerisk.core.table import Array

KernelName = Literal["rbf", "poly", "sigmoid", "linear"]
Gamma = Annotated[
    Annotated[Positive, Tag("<number>")] | Annotated[Literal["scale", "auto"], Tag("<word>")],
    by_shape(lambda value: "<word>" if isinstance(value, str) else "<number>", "a number, 'scale' or 'auto'"),
]
_CELLS_AT_ONCE = 1 << 15
# libsvm keeps kernel values as float32.
_LARGEST_KERNEL = 1e30
WIDE_TUBE = Incident("Every response lies within epsilon of one value, so the fit is that constant. Lower epsilon.")


@dataclass(frozen=True)
class Kernel:
    kernel: KernelName = "linear"
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0

    def __call__(self, points: Array, vectors: Array) -> Array:
        """`[point, vector]`, for any kernel but the linear one."""
        if self.kernel == "rbf":
            squares = np.einsum("ij,ij->i", vectors, vectors)
            if self.gamma * squares.max(initial=0) < 1e6:
                # One product gives 2·p·v − |p|² − |v|², whose rounding only a very narrow kernel would notice.
                left = np.column_stack([points, np.einsum("ij,ij->i", points, points), np.ones(len(points))])
                exponents = left @ (self.gamma * np.column_stack([2 * vectors, -np.ones(len(vectors)), -squares])).T
            else:
                exponents = -self.gamma * cdist(points, vectors, "sqeuclidean")
            return np.exp(np.clip(exponents, -700, 0, out=exponents), out=exponents)
        products = points @ (self.gamma * vectors).T + self.coef0
        if self.kernel == "sigmoid":
            return np.tanh(products, out=products)
        powers = products.copy()
        for _ in range(self.degree - 1):
            powers *= products
        return powers


@dataclass(eq=False)
class SvmModel(Model):
    """Decisions kernel(x − centre, vectors)·weights + intercepts: a number, or one for each pair of classes.

    Under the linear kernel they are (x − centre)·weights + intercepts. A positive one is for the pair's first class.
    """

    kernel: Kernel
    centre: Array
    vectors: Array
    weights: Array
    intercepts: Array
    outputs: int

    def predict(self, x: Array) -> Array:
        step = max(256, _CELLS_AT_ONCE // max(1, *self.weights.shape))
        return np.concatenate([self._answer(x[at : at + step] - self.centre) for at in range(0, len(x), step)])[:, None]

    def _answer(self, points: Array) -> Array:
        terms = points if self.kernel.kernel == "linear" else self.kernel(points, self.vectors)
        decisions = terms @ self.weights + self.intercepts
        if self.outputs == 1:
            return decisions
        wins, tally = np.sign(np.where(abs(decisions) > 1e-10, decisions, 0)).T, np.zeros((self.outputs, len(points)))
        for won, (first, second) in zip(wins, combinations(range(self.outputs), 2), strict=True):
            tally[first] += won
            tally[second] -= won
        return votes(tally.T)


def _pair_weights(fitted: Any, outputs: int) -> tuple[Array, Array]:
    """libsvm's packed coefficients as `[support vector, pair]`, and the intercepts."""
    if outputs <= 2:
        sign = 1 if outputs == 1 else -1
        return sign * fitted.dual_coef_.T, sign * fitted.intercept_
    edges = np.cumsum([0, *fitted.n_support_])
    weights = np.zeros((edges[-1], len(fitted.intercept_)))
    for pair, (first, second) in enumerate(combinations(range(outputs), 2)):
        for own, row in ((first, second - 1), (second, first)):
            weights[edges[own] : edges[own + 1], pair] = fitted.dual_coef_[row, edges[own] : edges[own + 1]]
    return weights, fitted.intercept_


class Svm(ScikitLearnEstimator):
    """Hinge loss with a vote between each pair of classes, or the epsilon-insensitive loss for a number."""

    probabilistic = False

    standardize: Flag = standardize_field(True)
    C: Positive | None = parameter(
        None,
        "The cost of a margin violation. By default 1, with a numeric response measured in its own sds.",
        larger="more flexible",
    )
    epsilon: NonNegative | None = parameter(
        None,
        "For a numeric response, the residual that costs nothing. By default 0.1, in sds unless C is given.",
        larger="less flexible",
    )
    tol: Annotated[float, *number(ge=1e-12, le=1)] = Field(1e-4, description="The solver's tolerance.")

    def kernel_for(self, x: Array) -> Kernel:
        return Kernel()

    def build(self, task: Task, seed: int) -> Any:
        from sklearn.svm import SVC, SVR

        return SVC(tol=self.tol, random_state=seed) if task is Task.CLASSIFICATION else SVR(tol=self.tol)

    def solver_seconds(self, shape: Shape) -> float:
        pair = (1.5e-8 + 6e-10 * shape.inputs.width) * (2 if shape.layout.task is Task.REGRESSION else 1)
        return 7e-4 + shape.n**2 * pair * min(max(1, self.C or 1) ** 0.6, 100)

    def fit_rows(self, rows: Rows, variants: Sequence[Self]) -> SvmModel:
        kernel, (n, outputs) = self.kernel_for(rows.x), rows.y.shape
        # These two kernels give the same fit about any origin, and lose digits far from it.
        middle = centre(rows.x[None])[0] * (kernel.kernel in ("rbf", "linear"))
        x, level, unit = rows.x - middle, 0.0, 1.0
        if kernel.kernel in ("linear", "poly"):
            reach = kernel.gamma * np.einsum("ij,ij->i", x, x).max() + abs(kernel.coef0)
            if reach > _LARGEST_KERNEL ** (1 / kernel.degree):
                raise Failure(
                    "The kernel's values are too large to compute. Set standardize, or lower gamma or degree."
                )
        settings = {"C": self.C or 1.0, "max_iter": max(1_000_000, 100 * n)} | vars(kernel)
        if rows.task is Task.REGRESSION:
            # The same problem in sds of the response, so that the tolerance means the same in any units.
            level, unit = float(centre(rows.y[None])[0, 0, 0]), float(rows.y.std()) or 1.0
            tenth = 0.1 if self.C else 0.1 * unit
            settings |= {
                "C": (self.C or unit) / unit,
                "epsilon": (tenth if self.epsilon is None else self.epsilon) / unit,
            }
        model = self.train(replace(rows, x=x, y=(rows.y - level) / unit), **settings)
        vectors, (weights, intercepts) = model.trained.support_vectors_, _pair_weights(model.trained, outputs)
        weights = vectors.T @ weights if kernel.kernel == "linear" else weights
        incidents = model.incidents | {WIDE_TUBE: len(vectors) == 0 and np.ptp(rows.y) > 0}
        return SvmModel(
            kernel, middle, vectors, weights * unit, intercepts * unit + level, outputs, incidents=incidents
        )


class LinearSvm(Svm):
    """The support vector classifier: the widest soft margin between each pair of classes. For a number, linear SVR."""

    traits = Traits(
        "Linear support vector machine", parametric=True, flexibility="low-medium", interpretability="medium"
    )

    kind: Literal["linear_svm"] = kind_field()

    def cost(self, shape: Shape) -> Cost:
        outputs = shape.layout.outputs
        return Cost(self.solver_seconds(shape), 1e-8 * outputs**2 + 2e-9 * shape.inputs.width)

    def fit_degree(self, shape: Shape) -> Degree:
        return shape.inputs.degree() if shape.layout.task is Task.REGRESSION else super().fit_degree(shape)


class KernelSvm(Svm):
    """A support vector machine with a kernel, by default the radial exp(−gamma·|x − x′|²)."""

    traits = Traits("Kernel support vector machine", parametric=False, flexibility="high", interpretability="low")

    kind: Literal["kernel_svm"] = kind_field()
    kernel: KernelName = Field(
        "rbf",
        description="`rbf`, `poly`: (gamma·x·x′ + coef0)^degree, `sigmoid`: tanh(gamma·x·x′ + coef0), or `linear`.",
    )
    gamma: Gamma = parameter(
        "scale",
        "The kernel's inverse width. `scale` is 1 / (columns × the variance of all their values), `auto` 1 / columns.",
        larger="more flexible",
    )
    degree: Annotated[int, *integer(ge=1, le=20)] = parameter(3, "The `poly` kernel's degree.", larger="more flexible")
    coef0: Number = parameter(0.0, "The constant in the `poly` and `sigmoid` kernels.")

    def kernel_for(self, x: Array) -> Kernel:
        if self.kernel == "linear":
            return Kernel()
        spread = float(x.var()) if self.gamma == "scale" else 1.0
        gamma = 1 / (x.shape[1] * (spread or 1)) if isinstance(self.gamma, str) else self.gamma
        return Kernel(self.kernel, gamma, self.degree, self.coef0)

    def cost(self, shape: Shape) -> Cost:
        n, width, outputs = shape.n, shape.inputs.width, shape.layout.outputs
        predict = 1e-8 * outputs**2 + n * (2e-9 + 5e-11 * (width + outputs**2))
        return Cost(self.solver_seconds(shape), predict, n * (width + outputs**2 / 2))
