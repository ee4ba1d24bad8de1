"""Polynomial least squares in a basis that is orthonormal on the training rows."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import numpy as np

from truerisk.core.definition import integer
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Batch, Cost, Estimator, Fit, Incident, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.inputs import Inputs, centre
from truerisk.core.estimators.least_squares import held_out
from truerisk.core.table import Array

MOST_TERMS = 3000
# A new term counts as dependent if orthogonalising leaves less than this share of it.
_DEPENDENT = 1e-10
_ROUNDING = 4 * np.finfo(float).eps
LOWEST_DEGREE = Incident("The rows do not determine every term, so the fit is the best one of lowest degree.")


@dataclass(frozen=True)
class Monomial:
    """An earlier monomial, `parent`, times one column."""

    parent: int
    column: int
    degree: int


def monomials(inputs: Inputs, degree: int) -> list[Monomial]:
    """All products of up to `degree` columns, by rising degree, less those with two indicators of one category."""
    following = [
        column if term.levels is None else term.columns.stop
        for term in inputs.terms
        for column in range(term.columns.start, term.columns.stop)
    ]
    return _monomials(tuple(following), degree)


@lru_cache(maxsize=256)
def _monomials(following: tuple[int, ...], degree: int) -> list[Monomial]:
    """`following` gives, for each column, the first one that may multiply a monomial ending in it."""
    found, width = [Monomial(0, -1, 0)], len(following)
    for index, parent in enumerate(found):
        if parent.degree < degree:
            first = following[parent.column] if index else 0
            found.extend(Monomial(index, column, parent.degree + 1) for column in range(first, width))
        if len(found) > MOST_TERMS:
            cause = f"degree {degree} in {width} columns has over {MOST_TERMS:,} terms"
            raise Refusal("/degree", f"{cause}; lower the degree or choose fewer features")
    return found


class PolynomialFit(Fit):
    """Each basis function is a column times an earlier one, orthogonalised against all earlier ones (Arnoldi).

    No matrix of raw powers is ever formed, so the fit is accurate in any units and on skewed features too.
    """

    def __init__(self, batch: Batch, degrees: list[int]) -> None:
        replicates, n, _ = batch.x.shape
        self.y, self.y_centre = batch.y, centre(batch.y)
        self.terms = monomials(batch.inputs, max(degrees))
        self.x_centre = centre(batch.x)
        spread = abs(batch.x - self.x_centre).max(1, keepdims=True)
        self.x_scale = np.where(spread > 0, spread, 1)
        size, columns = len(self.terms), self._scaled(batch.x)
        # basis[t] = (column · basis[parent] − overlaps[t] · basis[:t]) · gains[t]; a dependent term has gain 0.
        self.basis = np.empty((replicates, size, n))
        self.overlaps, self.gains = np.zeros((replicates, size, size)), np.ones((replicates, size, 1))
        self.basis[:, 0], own_degrees = 1 / math.sqrt(n), [term.degree for term in self.terms]
        for t, term in enumerate(self.terms[1:], start=1):
            new = (columns[:, term.column] * self.basis[:, term.parent])[:, None]
            # But for rounding, only the last three degrees overlap it. The second pass removes what rounding left.
            for earlier in (slice(bisect_left(own_degrees, term.degree - 2), t), slice(t)):
                overlap = new @ self.basis[:, earlier].mT
                new -= overlap @ self.basis[:, earlier]
                self.overlaps[:, t, None, earlier] += overlap
            length = np.sqrt(new @ new.mT)[:, 0]
            self.gains[:, t] = 1 / np.where(length > _DEPENDENT, length, np.inf)
            np.multiply(new[:, 0], self.gains[:, t], out=self.basis[:, t])
        self.included = np.array(own_degrees)[:, None] <= np.array(degrees)
        projections = self.basis @ (self.y - self.y_centre)
        # What is only the responses' rounding would be magnified without bound between and beyond the rows.
        projections *= abs(projections) > _ROUNDING * np.linalg.norm(self.y, axis=1, keepdims=True)
        projections[:, :1] = self.y_centre * math.sqrt(n)
        self.weights = (projections[:, :, None] * self.included[:, :, None]).reshape(replicates, size, -1)
        self._has_categories = bool(batch.inputs.categories)
        # A prediction holds every term at each of its points.
        self.chunk_cells = min(1 << 18, (len(degrees) << 21) // size)

    def _scaled(self, x: Array) -> Array:
        return np.ascontiguousarray(((x - self.x_centre) / self.x_scale).mT)

    def _combine(self, basis: Array) -> Array:
        return (basis.mT @ self.weights).reshape(len(basis), basis.shape[2], -1, self.y.shape[2])

    def predict(self, x: Array) -> Array:
        columns = self._scaled(x)
        basis = np.empty((*self.basis.shape[:2], x.shape[1]))
        basis[:, 0] = self.basis[0, 0, 0]
        for t, term in enumerate(self.terms[1:], start=1):
            new = columns[:, term.column] * basis[:, term.parent]
            new -= (self.overlaps[:, t, None, :t] @ basis[:, :t])[:, 0]
            np.multiply(new, self.gains[:, t], out=basis[:, t])
        return self._combine(basis)

    def fitted(self, x: Array, rows: slice) -> Array:
        return self._combine(self.basis[..., rows])

    def leave_one_out(self, x: Array, rows: slice) -> Array:
        return held_out(self.y[:, rows], self.fitted(x, rows), np.square(self.basis[..., rows]).mT @ self.included)

    def incidents(self) -> dict[Incident, Any]:
        if self._has_categories:  # Indicators are always dependent, which is no news.
            return {LOWEST_DEGREE: ((self.gains > 0) & self.included).sum(1) >= self.y.shape[1]}
        return {LOWEST_DEGREE: ((self.gains == 0) & self.included).any(1)}


class Polynomial(Estimator):
    """Least squares on all products of the features up to a total degree."""

    traits = Traits("Polynomial regression", parametric=True, flexibility="medium", interpretability="medium")
    one_fit = frozenset({"degree"})

    kind: Literal["polynomial"] = kind_field()
    degree: Annotated[int, *integer(ge=0, le=200)] = parameter(2, "The highest total degree.", larger="more flexible")

    @property
    def leaves_one_out(self) -> bool:
        return True

    def check(self, shape: Shape) -> None:
        monomials(shape.inputs, self.degree)

    def cost(self, shape: Shape) -> Cost:
        size = len(monomials(shape.inputs, self.degree))
        return Cost(
            size * (3e-6 + shape.n * (5e-9 + 4e-10 * size)), size * (2e-9 + 5e-11 * size), size * (shape.n + size)
        )

    def least_widening(self, shape: Shape) -> float:
        # Least squares turns unstable as degree² nears n. The constants give 2 errors their coverage on a noisy sine.
        return min(max((self.degree**2 / shape.n / 0.45) ** 2.5, 1), 10)

    def fit_degree(self, shape: Shape) -> Degree:
        return shape.inputs.degree() ** self.degree

    def fit(self, batch: Batch, variants: Sequence[Self]) -> PolynomialFit:
        return PolynomialFit(batch, [variant.degree for variant in variants])
