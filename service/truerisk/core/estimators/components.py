"""Principal components and factor analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field
from scipy.linalg import eigh

from truerisk.core.definition import Count
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Batch, Cost, Incident, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.inputs import centre
from truerisk.core.estimators.least_squares import GRAM_CONDITION, cross_products, triangle
from truerisk.core.estimators.scikit import NOT_CONVERGED
from truerisk.core.estimators.unsupervised import Structure, UnsupervisedEstimator
from truerisk.core.table import Array

SCREE = 50
NO_VARIANCE = Incident("The rows vary in fewer directions than there are components; the last ones explain nothing.")
UNIDENTIFIED = Incident(
    "There are too few features for this many factors, so other loadings fit equally well. p features identify q "
    "factors only if (p − q)² ≥ p + q."
)
HEYWOOD = Incident(
    "The factors explain a feature almost entirely (a Heywood case), which often means too many factors or features "
    "that repeat each other."
)
_LEAST_UNIQUENESS = 1e-5
_FEW_COLUMNS = 50


@dataclass(frozen=True, eq=False)
class Scatter:
    """The columns' cross products about their means, or the centred rows themselves where those are fewer."""

    matrix: Array
    of_rows: bool

    @classmethod
    def of(cls, x: Array, mean: Array) -> "Scatter":
        if len(x) < x.shape[1]:
            return cls(x - mean, True)
        return cls(cross_products(x[None], x[None, :, :0], mean, np.zeros(1))[0], False)

    @property
    def squares(self) -> Array:
        return np.einsum("ij,ij->j", self.matrix, self.matrix) if self.of_rows else self.matrix.diagonal()

    def leading(self, count: int, scale: Array) -> tuple[Array, Array]:
        """The largest eigenvalues, descending, and their vectors `[column, ·]`, with the columns times `scale`."""
        scaled = self.matrix * scale
        gram = scaled @ scaled.T if self.of_rows else scaled * scale[:, None]
        first = max(0, len(gram) - count)
        values, vectors = eigh(gram, subset_by_index=(first, len(gram) - 1), check_finite=False)
        values, vectors = np.maximum(values[::-1], 0), vectors[:, ::-1]
        return values, scaled.T @ vectors / np.sqrt(np.where(values > 0, values, np.inf)) if self.of_rows else vectors


def principal_axes(x: Array, mean: Array, count: int) -> tuple[Array, Array, Array]:
    """`count` axes `[column, ·]`, the variances along at least as many, and the variance left after each."""
    scatter = Scatter.of(x, mean)
    values, vectors = scatter.leading(max(count + 1, SCREE), np.ones(x.shape[1]))
    if values[min(count, len(values) - 1)] > values[0] / GRAM_CONDITION:
        beyond = max(scatter.squares.sum() - values.sum(), 0) * (len(values) < min(x.shape))
    else:
        # Cross products square the condition number, and would lose the small variances.
        _, singular, rows = np.linalg.svd(triangle(x[None], x[None, :, :0], mean, np.zeros(1))[0], full_matrices=False)
        values, vectors, beyond = singular**2, rows.T, 0
    left = np.append(values[:0:-1].cumsum()[::-1], 0) + beyond
    return signed(vectors[:, :count]), values / len(x), left / len(x)


def signed(loadings: Array) -> Array:
    """Each of `[column, component]` with its largest entry positive; the first, of those that tie."""
    sizes = abs(loadings)
    largest = (sizes >= sizes.max(0) * (1 - 1e-9)).argmax(0)
    return np.where(loadings[largest, np.arange(loadings.shape[1])] < 0, -loadings, loadings) + 0.0


class Components(Structure):
    """`loadings` are `[column, component]`, of which each sweep value keeps `counts`. `shares` may run beyond them."""

    mean: Array
    loadings: Array
    counts: list[int]
    shares: Array
    happened: dict[Incident, Any]

    def incidents(self) -> dict[Incident, Any]:
        return self.happened


class PrincipalComponents(Components):
    def __init__(self, x: Array, counts: list[int]) -> None:
        self.mean, self.counts, last = centre(x[None])[0], counts, np.array(counts) - 1
        # Two axes are kept for the figure, where there are two.
        self.loadings, variances, left = principal_axes(x, self.mean, max(*counts, min(2, *x.shape)))
        self.shares, self.distortion = variances / (variances[0] + left[0] or 1), left[last]
        self.happened = {NO_VARIANCE: self.shares[last] < 1e-28}

    def predict(self, x: Array) -> Array:
        centred = x[0] - self.mean
        scores = centred @ self.loadings
        rest = np.square(centred - scores @ self.loadings.T).sum(1) * (scores.shape[1] < centred.shape[1])
        left = np.column_stack([rest, np.square(scores[:, :0:-1])]).cumsum(1)[:, ::-1]
        return left[None, :, np.array(self.counts) - 1, None]


class Factors(Components):
    """A point's reconstruction is the loadings times its factors' conditional means."""

    def __init__(self, x: Array, count: int, *, rotate: bool) -> None:
        self.mean, self.counts = centre(x[None])[0], [count]
        scatter = Scatter.of(x, self.mean)
        lengths = np.sqrt(scatter.squares)
        varies, sds = lengths > 0, lengths / len(x) ** 0.5
        loadings, unique, converged = _most_likely(scatter, count, 1 / np.where(varies, lengths, np.inf))
        loadings = (_varimax(loadings) if rotate else loadings) * sds[:, None]
        explained = np.square(loadings).sum(0)
        order = np.argsort(-explained, kind="stable")
        self.loadings, self.shares = signed(loadings[:, order]), explained[order] / (sds @ sds or 1)
        self.uniquenesses = unique * sds**2
        weighted = self.loadings / np.where(varies, self.uniquenesses, 1)[:, None]
        self._scoring = np.linalg.solve(np.eye(count) + self.loadings.T @ weighted, weighted.T).T
        step = max(64, (1 << 16) // x.shape[1])
        total = sum(self.predict(x[None, start : start + step]).sum() for start in range(0, len(x), step))
        self.distortion = np.array([total / len(x)])
        self.happened = {
            NOT_CONVERGED: not converged,
            UNIDENTIFIED: max(varies.sum() - count, 0) ** 2 < varies.sum() + count,
            HEYWOOD: (unique[varies] < 1e-3).any(),
            NO_VARIANCE: self.shares[-1] == 0,
        }

    def predict(self, x: Array) -> Array:
        centred = x[0] - self.mean
        centred -= centred @ self._scoring @ self.loadings.T
        return np.einsum("ij,ij->i", centred, centred)[None, :, None, None]


def _most_likely(scatter: Scatter, count: int, scale: Array) -> tuple[Array, Array, bool]:
    """Maximum-likelihood loadings and uniquenesses of the correlations, which `scale` makes of the cross products.

    At given uniquenesses Ψ the best loadings come from the eigenvectors of Ψ^-½·R·Ψ^-½, so only log Ψ is searched.
    """
    from scipy.optimize import minimize

    varies = scale > 0

    def best(logs: Array) -> tuple[Array, Array]:
        values, vectors = scatter.leading(count, scale * np.exp(-logs / 2))
        values = np.maximum(values, 1)
        return values, vectors * np.sqrt(values - 1) * np.exp(logs / 2)[:, None]

    def deviance(logs: Array) -> tuple[float, Array]:
        values, loadings = best(logs)
        slope = 1 + (np.square(loadings).sum(1) - 1) * np.exp(-logs)
        return (logs + np.exp(-logs)) @ varies + (np.log(values) - values + 1).sum(), slope * varies

    bounds, options = [(np.log(_LEAST_UNIQUENESS), 0)] * len(scale), {"ftol": 1e-14, "gtol": 1e-7, "maxiter": 1000}
    starts = [np.full(len(scale), -0.7)]
    if not scatter.of_rows and len(scale) <= _FEW_COLUMNS:
        # The likelihood can have several peaks. A second search starts from what the other columns leave of each.
        correlations = scatter.matrix * scale * scale[:, None] + _LEAST_UNIQUENESS * np.eye(len(scale))
        starts.append(np.clip(-np.log(np.linalg.inv(correlations).diagonal()), *bounds[0]))
    searches = [
        minimize(deviance, each, jac=True, method="L-BFGS-B", bounds=bounds, options=options) for each in starts
    ]
    found = min(searches, key=lambda search: search.fun)
    return best(found.x)[1], np.exp(found.x), found.status != 1


def _varimax(loadings: Array) -> Array:
    """The rotation under which the squared loadings vary most."""
    rotated = loadings
    for _ in range(1000):
        u, _, vt = np.linalg.svd(loadings.T @ (rotated**3 - rotated * np.square(rotated).mean(0)))
        before, rotated = rotated, loadings @ u @ vt
        if abs(rotated - before).max() < 1e-10:
            break
    return rotated


class Reduction(UnsupervisedEstimator):
    n_components: Count | None

    def vectors(self, shape: Shape) -> int:
        return self.n_components or min(shape.n, shape.inputs.width)

    def check(self, shape: Shape) -> None:
        if self.vectors(shape) > min(shape.n, width := shape.inputs.width):
            cause = f"{shape.n:,} rows of {width:,} columns have at most {min(shape.n, width):,}"
            raise Refusal("/n_components", f"n_components is {self.n_components:,}, but {cause}")

    def fit_degree(self, shape: Shape) -> Degree:
        return shape.inputs.degree() ** 2

    def seconds(self, shape: Shape, decompositions: int) -> Cost:
        n, width, count = shape.n, shape.inputs.width, self.vectors(shape)
        size, predict = min(n, width), width * (4e-9 + 1e-10 * count)
        eigenvectors = 1e-4 + size**2 * (3e-8 + 1e-10 * size + 5e-10 * count) + 3e-11 * size**2 * width
        return Cost(n * width * (1e-8 + 3e-11 * size) + decompositions * eigenvectors, predict)


class Pca(Reduction):
    """The orthogonal directions along which the rows vary most. A point is reconstructed by its projection on them."""

    traits = Traits("Principal component analysis", parametric=True, flexibility="low", interpretability="medium-high")
    one_fit = frozenset({"n_components"})

    kind: Literal["pca"] = kind_field()
    n_components: Count | None = parameter(None, "How many components to keep; all by default.", larger="more flexible")

    def cost(self, shape: Shape) -> Cost:
        return self.seconds(shape, 2)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> PrincipalComponents:
        return PrincipalComponents(batch.x[0], [each.n_components or min(batch.x[0].shape) for each in variants])


class FactorAnalysis(Reduction):
    """Features as loadings times a few hidden normal factors, plus noise of their own. Fitted by maximum likelihood."""

    traits = Traits("Factor analysis", parametric=True, flexibility="low", interpretability="high")

    kind: Literal["factor_analysis"] = kind_field()
    n_components: Count = parameter(1, "The number of factors.", larger="more flexible")
    rotation: Literal["varimax"] | None = Field(
        None, description="`varimax` turns the factors so that each loads on few features. It changes no risk."
    )

    def cost(self, shape: Shape) -> Cost:
        return self.seconds(shape, 40)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> Factors:
        return Factors(batch.x[0], self.n_components, rotate=self.rotation is not None)
