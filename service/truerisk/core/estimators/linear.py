"""Ordinary least squares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from truerisk.core.definition import Count, Flag
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Batch, Cost, Estimator, Fit, Incident, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.classes import softmax
from truerisk.core.estimators.inputs import Inputs, centre
from truerisk.core.estimators.least_squares import held_out, remoteness, solve_nested, triangle, whitener, wide_triangle
from truerisk.core.table import Array

MINIMUM_NORM = Incident("The rows do not determine the coefficients, so the fit is the one of minimum norm.")


@dataclass(frozen=True, eq=False)
class LinearFit(Fit):
    """y_centre + (x − x_centre) · coefficients, for any method whose fit is linear in its columns."""

    chunk_cells = 1 << 18

    # `[replicate, 1, column]`, `[replicate, 1, output]` and `[replicate, column, sweep value, output]`.
    x_centre: Array
    y_centre: Array
    coefficients: Array

    def predict(self, x: Array) -> Array:
        replicates, width, values, outputs = self.coefficients.shape
        slopes = self.coefficients.reshape(replicates, width, values * outputs)
        # Shared points are centred once, on the first replicate's centre, which is near every other's.
        origin = self.x_centre[: len(x)]
        predictions = (x - origin if origin.any() else x) @ slopes
        predictions += np.tile(self.y_centre, values) + (origin - self.x_centre) @ slopes
        return predictions.reshape(replicates, -1, values, outputs)


@dataclass(frozen=True, eq=False)
class LinearScores(Fit):
    """Class probabilities proportional to exp(score), with scores linear in the columns; −∞ for an absent class."""

    scores: LinearFit
    happened: dict[Incident, Any]

    def predict(self, x: Array) -> Array:
        return softmax(self.scores.predict(x))

    def incidents(self) -> dict[Incident, Any]:
        return self.happened


@dataclass(frozen=True, eq=False)
class LeastSquaresFit(LinearFit):
    y: Array
    # R of the centred columns' QR factorisation, and how many of them each sweep value uses.
    r: Array
    counts: list[int]
    intercept: bool
    ambiguous: Any

    @cached_property
    def _whiteners(self) -> list[list[Array]]:
        return [[whitener(r[:, :count])[0] for count in self.counts] for r in self.r]

    def leave_one_out(self, x: Array, rows: slice) -> Array:
        centred = x - self.x_centre
        leverage = [
            [np.square(own[:, : len(each)] @ each).sum(1) for each in whiteners]
            for own, whiteners in zip(centred, self._whiteners, strict=True)
        ]
        whole = np.array(leverage).mT + self.intercept / self.y.shape[1]
        return held_out(self.y[:, rows], self.predict(x), whole, remoteness(centred, self.x_centre))

    def incidents(self) -> dict[Incident, Any]:
        return {MINIMUM_NORM: self.ambiguous}


def fit_least_squares(x: Array, y: Array, counts: list[int], *, intercept: bool, redundant: Any) -> LeastSquaresFit:
    """Fits on the first `counts` columns, of which `redundant` are known to depend on the others."""
    width = max(counts)
    x_centre, y_centre = centre(x) * intercept, centre(y) * intercept
    if intercept and x.shape[1] <= width + y.shape[2]:
        r = wide_triangle(x[..., :width], y)
    else:
        r = triangle(x[..., :width], y, x_centre[..., :width], y_centre)
    coefficients, ranks = solve_nested(r, width, counts)
    coefficients = np.pad(coefficients, [(0, 0), (0, x.shape[2] - width), (0, 0), (0, 0)])
    return LeastSquaresFit(x_centre, y_centre, coefficients, y, r, counts, intercept, ranks + redundant < counts)


class LinearEstimator(Estimator):
    """An estimator whose prediction is linear in its columns. On classes it fits their indicators."""

    intercept: Flag = Field(True, description="Whether to fit an intercept.")

    @property
    def through_origin(self) -> bool:
        return not self.intercept

    def fit_degree(self, shape: Shape) -> Degree:
        return shape.inputs.degree()


class Linear(LinearEstimator):
    """Least squares; of minimum norm (intercept aside) when underdetermined. On classes it fits their indicators."""

    traits = Traits("Linear regression", parametric=True, flexibility="low", interpretability="high")
    one_fit = frozenset({"n_features"})

    kind: Literal["linear"] = kind_field()
    n_features: Count | None = parameter(None, "Use only the first so many features.", larger="more flexible")

    @property
    def leaves_one_out(self) -> bool:
        return True

    def width(self, inputs: Inputs) -> int:
        """How many of the columns it uses."""
        return inputs.terms[: self.n_features][-1].columns.stop

    def check(self, shape: Shape) -> None:
        if (self.n_features or 0) > (available := len(shape.inputs.terms)):
            raise Refusal("/n_features", f"n_features is {self.n_features}, but there are only {available} features")

    def cost(self, shape: Shape) -> Cost:
        n, width = shape.n, self.width(shape.inputs)
        return Cost(fit=2e-5 + n * width * (1e-8 + 1e-10 * min(n, width)), predict=1e-9 * width)

    def fit_degree(self, shape: Shape) -> Degree:
        return shape.inputs.degree(self.n_features)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> LeastSquaresFit:
        counts = [variant.width(batch.inputs) for variant in variants]
        redundant = batch.inputs.redundant(batch.x, counts, intercept=self.intercept)
        return fit_least_squares(batch.x, batch.y, counts, intercept=self.intercept, redundant=redundant)
