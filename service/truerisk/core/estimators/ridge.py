"""Ridge regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from truerisk.core.definition import NonNegative
from truerisk.core.estimators.base import Batch, Cost, Incident, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.inputs import centre
from truerisk.core.estimators.least_squares import (
    GRAM_CONDITION,
    cross_products,
    held_out,
    remoteness,
    ridge_whitener,
    solve_shifted,
    triangle,
    whitener,
)
from truerisk.core.estimators.linear import MINIMUM_NORM, LinearEstimator, LinearFit, fit_least_squares
from truerisk.core.table import Array


@dataclass(frozen=True, eq=False)
class PenalisedFit(LinearFit):
    happened: dict[Incident, Any]

    def incidents(self) -> dict[Incident, Any]:
        return self.happened


def fill_unpenalised(coefficients: Array, batch: Batch, alphas: Array, *, intercept: bool) -> dict[Incident, Any]:
    """Put the least-squares solution wherever alpha is 0, and give its incidents."""
    if alphas.all():
        return {}
    counts = [batch.x.shape[2]]
    redundant = batch.inputs.redundant(batch.x, counts, intercept=intercept)
    plain = fit_least_squares(batch.x, batch.y, counts, intercept=intercept, redundant=redundant)
    coefficients[:, :, alphas == 0] = plain.coefficients
    return {MINIMUM_NORM: plain.ambiguous & (alphas == 0)}


@dataclass(frozen=True, eq=False)
class RidgeFit(PenalisedFit):
    batch: Batch
    alphas: Array
    intercept: bool

    @cached_property
    def _factors(self) -> tuple[Array, Array, dict[int, Array]]:
        """The first replicate's singular values and vectors, and a whitener for each alpha that they cannot serve."""
        x, y = self.batch.x[:1], self.batch.y[:1]
        r = triangle(x, y, self.x_centre[:1], self.y_centre[:1])[0, : x.shape[2], : x.shape[2]]
        _, singular, vt = np.linalg.svd(r, full_matrices=False)
        shifted = np.square(singular)[:, None] + self.alphas
        unsound = shifted[-1] <= shifted[0] / GRAM_CONDITION**2
        whiteners = {index: ridge_whitener(r, self.alphas[index]) for index in np.flatnonzero(unsound).tolist()}
        return vt.T, 1 / np.where(unsound, 1, shifted), whiteners

    def leave_one_out(self, x: Array, rows: slice) -> Array:
        vectors, gains, whiteners = self._factors
        centred = x[0] - self.x_centre[0]
        leverage = np.square(centred @ vectors) @ gains
        for index, each in whiteners.items():
            leverage[:, index] = np.square(centred @ each).sum(1)
        leverage += self.intercept / self.batch.x.shape[1]
        return held_out(
            self.batch.y[:, rows], self.predict(x), leverage[None], remoteness(centred[None], self.x_centre[:1])
        )


def _solve(x: Array, y: Array, x_centre: Array, y_centre: Array, alphas: Array, intercept: bool) -> Array:
    """Coefficients for positive `alphas`: from the smaller Gram matrix, or from QR where that is ill-conditioned."""
    replicates, n, width = x.shape
    if n > width:
        products = cross_products(x, y, x_centre, y_centre)
        coefficients, conditions = solve_shifted(products[:, :width, :width], products[:, :width, width:], alphas)
    else:
        centred = x - x_centre
        gram = centred @ centred.mT
        # Centring leaves the constant vector a zero eigenvalue. Raising it changes no solution.
        gram += intercept * np.trace(gram, axis1=1, axis2=2)[:, None, None] / n**2
        dual, conditions = solve_shifted(gram, y - y_centre, alphas)
        coefficients = (centred.mT @ dual.reshape(replicates, n, -1)).reshape(replicates, width, *dual.shape[2:])
    for each in np.flatnonzero((conditions > GRAM_CONDITION).any(1)).tolist():
        r = triangle(*(part[each, None] for part in (x, y, x_centre, y_centre)))[0]
        # Least squares within the rank of the columns, since a tiny alpha would magnify the rounding beyond it.
        inverse, basis = whitener(r[:, :width])
        a, z = basis.T @ r[:, :width], basis.T @ r[:, width:]
        for index in np.flatnonzero(conditions[each] > GRAM_CONDITION).tolist():
            root = ridge_whitener(a, alphas[index]) if len(a) else inverse
            coefficients[each, :, index] = root @ ((a @ root).T @ z)
    return coefficients


class Ridge(LinearEstimator):
    """Minimises Σ(y − prediction)² + alpha·Σβ², with the intercept free. On classes it fits their indicators."""

    traits = Traits("Ridge regression", parametric=True, flexibility="low", interpretability="high")
    one_fit = frozenset({"alpha"})

    kind: Literal["ridge"] = kind_field()
    alpha: NonNegative = parameter(1.0, "The weight of the penalty; 0 is least squares.", larger="less flexible")

    @property
    def leaves_one_out(self) -> bool:
        # Leaving a row out changes the columns' sds, and with them the penalty.
        return not self.standardize

    def cost(self, shape: Shape) -> Cost:
        n, width, outputs = shape.n, shape.inputs.width, shape.layout.outputs
        size = min(n, width)
        fit = 3e-5 + n * width * (6e-9 + 3e-11 * size) + size**2 * (5e-8 + 1e-10 * size)
        return Cost(
            fit, 1e-9 * width, 2 * size**2, 5e-9 * width * outputs, 2 * width * outputs, call=3e-4 + 1e-5 * size
        )

    def fit(self, batch: Batch, variants: Sequence[Self]) -> RidgeFit:
        x, y, alphas = batch.x, batch.y, np.array([variant.alpha for variant in variants])
        x_centre, y_centre = centre(x) * self.intercept, centre(y) * self.intercept
        if alphas.any():  # The largest alpha holds the place of any 0.
            coefficients = _solve(x, y, x_centre, y_centre, np.where(alphas > 0, alphas, alphas.max()), self.intercept)
        else:
            coefficients = np.empty((len(x), x.shape[2], len(alphas), y.shape[2]))
        happened = fill_unpenalised(coefficients, batch, alphas, intercept=self.intercept)
        return RidgeFit(x_centre, y_centre, coefficients, happened, batch, alphas, self.intercept)
