"""Classifiers that give each class a normal density and apply Bayes' rule: LDA, QDA and naive Bayes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from truerisk.core.definition import Positive, Probability
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Batch, Cost, Estimator, Fit, Incident, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.classes import absences, softmax
from truerisk.core.estimators.inputs import centre
from truerisk.core.estimators.linear import LinearFit, LinearScores
from truerisk.core.layout import Task
from truerisk.core.table import Array

# A variance below this share of the one that it is compared with is rounding.
_FLAT = 1e-12
# The share of the total variance that stands in where no class varies.
_STAND_IN = 1e-6
MOST_COVARIANCE_CELLS = 30_000_000
NO_SPREAD = Incident(
    "In some direction the classes differ but none varies within itself, so the pooled covariance is singular. "
    "That direction gets a tiny variance and decides the class."
)
SINGULAR_CLASS = Incident(
    "A class has a singular covariance (too few rows, or an input that is constant within it), so it takes the "
    "pooled variance in the directions in which it does not vary."
)
CONSTANT_IN_CLASS = Incident(
    "An input is constant within a class, so that class's density is a spike whose width var_smoothing sets."
)


class Moments:
    """Each class's share `[replicate, class]` and mean `[replicate, class, column]`, about the mean of all rows."""

    def __init__(self, x: Array, y: Array) -> None:
        self.y, self.centre, self.counts = y, centre(x), y.sum(1)
        self.shares, self.divisors = self.counts / y.shape[1], np.maximum(self.counts, 1)[..., None]
        self.deviations = x - self.centre
        self.means = y.mT @ self.deviations / self.divisors
        self.deviations -= y @ self.means

    @property
    def log_shares(self) -> Array:
        return np.log(self.shares, out=np.full_like(self.shares, -np.inf), where=self.shares > 0)

    @cached_property
    def between(self) -> Array:
        return self.means.mT * self.shares[:, None] @ self.means

    def sphere(self, pooled: Array) -> tuple[Array, Any, Any]:
        """A map `[replicate, column, column]` to unit pooled covariance, its rank, and where it needed a stand-in.

        Directions in which no row differs from another say nothing about the class, and are mapped to 0.
        """
        total = pooled + self.between
        sd = np.sqrt(np.einsum("rii->ri", total))[..., None]
        sd = np.where(sd > 0, sd, 1)
        values, vectors = np.linalg.eigh(total / sd / sd.mT)
        kept = values > _FLAT * values[:, -1:]
        basis = vectors / sd / np.sqrt(np.where(kept, values, np.inf))[:, None]
        # Within + between = 1 in this basis. Rounding in both is magnified by the smallest variance that was kept.
        between, rotation = np.linalg.eigh(basis.mT @ self.between @ basis)
        basis = basis @ rotation
        within = np.where(between > 0.5, (pooled @ basis * basis).sum(1), 1 - between)
        flat = within < _FLAT / np.where(kept, values, 1).min(1, keepdims=True) ** 0.5
        return basis / np.sqrt(np.where(flat, _STAND_IN, within))[:, None], kept.sum(1), flat.any(1, keepdims=True)


def _row_span(centred: Array, *, scaled: bool) -> Array:
    """`[replicate, column, row]`: the directions in which wide rows differ, with the columns `scaled` alike or not."""
    centred = centred - centred.mean(1, keepdims=True)  # The centre's rounding would be one more direction.
    lengths = np.linalg.norm(centred, axis=1, keepdims=True) if scaled else np.ones((1, 1, 1))
    lengths = np.where(lengths > 0, lengths, 1)
    vectors, values, _ = np.linalg.svd((centred / lengths).mT, full_matrices=False)
    return vectors * (values > _FLAT * values[:, :1])[:, None] / lengths.mT


class Lda(Estimator):
    """Normal classes with one shared covariance (divisor n), which makes the boundaries linear."""

    traits = Traits("Linear discriminant analysis", parametric=True, flexibility="low", interpretability="high")
    tasks = (Task.CLASSIFICATION,)

    kind: Literal["lda"] = kind_field()
    shrinkage: Probability = parameter(
        0.0, "How far the covariance moves towards its mean variance times the identity.", larger="less flexible"
    )

    def cost(self, shape: Shape) -> Cost:
        n, width, classes = shape.n, shape.inputs.width, shape.layout.outputs
        size = min(n, width)
        fit = 2e-5 + n * (width + classes) * (8e-9 + 3e-11 * size) + width * size * (1e-7 + 2e-10 * size)
        return Cost(fit, 1e-9 * width + 1e-8 * classes, 3 * n * width + 6 * size**2)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> LinearScores:
        moments, (_, n, width) = Moments(batch.x, batch.y), batch.x.shape
        x_centre, span = moments.centre, None
        variance = np.einsum("rij,rij->r", moments.deviations, moments.deviations)[:, None, None] / (n * width)
        if width > n:
            span = _row_span(batch.x - x_centre, scaled=self.shrinkage == 0)
            moments = Moments((batch.x - x_centre) @ span, batch.y)
        pooled = moments.deviations.mT @ moments.deviations / n
        target = variance * (np.eye(width) if span is None else span.mT @ span)
        sphere, _, flat = moments.sphere(pooled + self.shrinkage * (target - pooled))
        means = moments.means @ sphere
        intercepts = moments.log_shares - np.square(means).sum(2) / 2
        slopes = sphere @ means.mT if span is None else span @ (sphere @ means.mT)
        scores = LinearFit(x_centre, intercepts[:, None], slopes[:, :, None])
        return LinearScores(scores, absences(batch.y) | {NO_SPREAD: flat})


@dataclass(frozen=True, eq=False)
class QuadraticFit(Fit):
    """A class's score is linear − |(x − mean)·root|² / 2.

    `means` are `[replicate, class, column]`, and `roots` `[replicate, class, column, column]` or just their diagonals.
    """

    linear: LinearFit
    means: Array
    roots: Array
    happened: dict[Incident, Any]

    def predict(self, x: Array) -> Array:
        scores, points = self.linear.predict(x), np.ascontiguousarray((x - self.linear.x_centre).mT)
        for k in range(self.means.shape[1]):
            gaps, root = points - self.means[:, k, :, None], self.roots[:, k]
            gaps = root.mT @ gaps if root.ndim == 3 else np.multiply(gaps, root[..., None], out=gaps)
            scores[:, :, 0, k] -= np.einsum("rcp,rcp->rp", gaps, gaps) / 2
        return softmax(scores)

    def incidents(self) -> dict[Incident, Any]:
        return self.happened


class Qda(Estimator):
    """Normal classes, each with its own covariance (divisor: its rows), which makes the boundaries quadratic."""

    traits = Traits("Quadratic discriminant analysis", parametric=True, flexibility="medium", interpretability="medium")
    tasks = (Task.CLASSIFICATION,)

    kind: Literal["qda"] = kind_field()
    reg_param: Probability = parameter(
        0.0, "How far each class's covariance moves towards the identity.", larger="less flexible"
    )

    def check(self, shape: Shape) -> None:
        width, classes = shape.inputs.width, shape.layout.outputs
        if (cells := classes * width**2) > MOST_COVARIANCE_CELLS:
            cause = f"{classes} covariances of {width:,} columns have {cells:,} entries"
            raise Refusal("/features", f"{cause}, and the limit is {MOST_COVARIANCE_CELLS:,}; choose fewer features")

    def cost(self, shape: Shape) -> Cost:
        n, width, classes = shape.n, shape.inputs.width, shape.layout.outputs
        fit = 3e-5 + n * width * classes * (1e-8 + 5e-11 * width) + (classes + 2) * width**2 * (1e-7 + 2e-10 * width)
        return Cost(fit, classes * (1e-8 + width * (2e-9 + 5e-11 * width)), 2 * n * width + 4 * classes * width**2)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> QuadraticFit:
        moments, (replicates, _, width), classes = Moments(batch.x, batch.y), batch.x.shape, batch.y.shape[2]
        members = (moments.deviations * batch.y[..., k, None] for k in range(classes))
        covariances = np.stack([each.mT @ each for each in members], axis=1)
        covariances /= moments.divisors[..., None]
        covariances += self.reg_param * (np.eye(width) - covariances)
        sphere, rank, flat = moments.sphere(np.einsum("rk,rkij->rij", moments.shares, covariances))
        values, vectors = np.linalg.eigh(sphere.mT[:, None] @ covariances @ sphere[:, None])
        directions = sphere[:, None] @ vectors
        # A stand-in variance stretches its direction, and the covariances' rounding with it.
        reach = (np.sqrt(np.einsum("rkii->rki", covariances))[:, :, None] @ abs(directions))[:, :, 0]
        varies = values > np.maximum(100 * _FLAT, 1e-14 * reach**2)
        values = np.where(varies, values, 1)
        singular = ((varies.sum(2) < rank[:, None]) & (moments.counts > 0)).any(1, keepdims=True)
        intercepts = moments.log_shares - np.log(values).sum(2) / 2
        linear = LinearFit(moments.centre, intercepts[:, None], np.zeros((replicates, width, 1, classes)))
        roots = directions / np.sqrt(values)[:, :, None]
        happened = absences(batch.y) | {NO_SPREAD: flat, SINGULAR_CLASS: singular & ~flat}
        return QuadraticFit(linear, moments.means, roots, happened)


class NaiveBayes(Estimator):
    """Inputs that are independent within each class: numbers are normal, and categories follow their levels' shares."""

    traits = Traits("Naive Bayes", parametric=True, flexibility="low-medium", interpretability="medium-high")
    tasks = (Task.CLASSIFICATION,)

    kind: Literal["naive_bayes"] = kind_field()
    var_smoothing: Positive | None = parameter(
        None,
        "The share of the largest input's variance that is added to each class's. By default 1e-9 of each input's own.",
        larger="less flexible",
    )
    alpha: Positive = parameter(1.0, "The count that is added to each level in each class.", larger="less flexible")

    def cost(self, shape: Shape) -> Cost:
        n, width, classes = shape.n, shape.inputs.width, shape.layout.outputs
        return Cost(1e-5 + 1.5e-8 * n * (width + classes), classes * (1e-8 + 2e-9 * width), 2 * n * width)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> QuadraticFit:
        moments = Moments(batch.x, batch.y)
        variances = batch.y.mT @ np.square(moments.deviations) / moments.divisors
        overall = moments.shares[:, None] @ (variances + np.square(moments.means))
        normal, slopes, intercepts = overall > 0, np.zeros_like(variances), moments.log_shares
        for term in batch.inputs.categories:
            # Counted from the raw indicators, whatever `standardize` made of them.
            columns = batch.x[..., term.columns]
            low, high = columns.min(1, keepdims=True), columns.max(1, keepdims=True)
            seen = high > low
            counts = batch.y.mT @ (columns > low) + self.alpha
            totals = (counts * seen).sum(2, keepdims=True) + ~seen.any(2, keepdims=True)
            slopes[..., term.columns] = np.log(counts / totals) / np.where(seen, high - low, np.inf)
            normal[..., term.columns] = False
            intercepts += (slopes[..., term.columns] * (moments.centre[..., term.columns] - low)).sum(2)
        flat = (normal & (variances <= _FLAT * overall) & (moments.counts > 0)[..., None]).any((1, 2))
        largest = (overall * normal).max(-1, keepdims=True)
        added = 1e-9 * overall if self.var_smoothing is None else self.var_smoothing * largest
        variances = np.where(normal, variances + added, 1)
        intercepts -= np.log(variances).sum(2) / 2
        linear = LinearFit(moments.centre, intercepts[:, None], slopes.mT[:, :, None])
        happened = absences(batch.y) | {CONSTANT_IN_CLASS: flat[:, None]}
        return QuadraticFit(linear, moments.means, normal / np.sqrt(variances), happened)
