"""A polynomial fit in raw powers. Its orthonormal basis is expanded by the recurrence that built it."""

from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from truerisk.core.analyses.inference.terms import INTERCEPT, Basis, Terms
from truerisk.core.analyses.units import units
from truerisk.core.estimators.learner import Learner, Trained
from truerisk.core.estimators.polynomial import Polynomial, PolynomialFit, monomials
from truerisk.core.table import Array

# The columns that a product multiplies, ascending.
Factors = tuple[int, ...]


class PowerTerms(Terms):
    """Products of the columns by rising degree, without any category's first level."""

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        self.inputs = inputs = learner.shape.inputs
        degrees = [each.degree for each in learner.variants if isinstance(each, Polynomial)]
        self._term_of = [term for term in inputs.terms for _ in range(term.columns.start, term.columns.stop)]
        products: list[Factors] = [()]
        for monomial in monomials(inputs, max(degrees))[1:]:
            products.append((*products[monomial.parent], monomial.column))
        references = {term.columns.start for term in inputs.categories}
        self._products = [each for each in products if references.isdisjoint(each)]
        self.names = [self._name(each) for each in self._products]
        self.counts = np.searchsorted([len(each) for each in self._products], degrees, side="right").tolist()
        self._expanded: tuple[Trained, Array, Any] | None = None

    def _name(self, factors: Factors) -> str:
        parts = []
        for column, repeats in groupby(factors):
            name, power = self.inputs.names[column], len(list(repeats))
            if self._term_of[column].position is None and len(factors) > 1:
                name = f"({name})"
            parts.append(name if power == 1 else f"{name}^{power}")
        return "*".join(parts) or INTERCEPT

    @cached_property
    def _moves(self) -> list[Any]:
        """For each column, where multiplying by it takes each product; past the end where it gives 0 or too much."""
        places, moves = {each: place for place, each in enumerate(self._products)}, []
        for column, term in enumerate(self._term_of):
            times = [
                each if term.levels and column in each else tuple(sorted((*each, column))) for each in self._products
            ]
            moves.append(np.array([places.get(each, len(places)) for each in times]))
        return moves

    def _times(self, polynomials: Array, column: int) -> Array:
        """Coefficients `[replicate, term]` multiplied by a column in its own units."""
        term = self._term_of[column]
        if term.levels is not None and column == term.columns.start:
            return polynomials - sum(self._times(polynomials, other) for other in range(column + 1, term.columns.stop))
        product = np.zeros((len(polynomials), len(self.names) + 1))
        np.add.at(product.T, self._moves[column], polynomials.T)
        return product[:, :-1]

    def _expand(self, trained: Trained) -> tuple[Array, Any]:
        """The basis as `[replicate, function, term]`, and likewise the terms of each function that came to nothing."""
        if self._expanded is not None and self._expanded[0] is trained:
            return self._expanded[1:]
        fit, (shift, scale) = trained.fit, units(trained)
        assert isinstance(fit, PolynomialFit)
        middle, spread = (shift + scale * fit.x_centre)[:, 0], (scale * fit.x_scale)[:, 0]
        raw = np.zeros((len(middle), len(fit.terms), len(self.names)))
        raw[:, 0, 0] = fit.basis[:, 0, 0]
        # A dependent function is a polynomial that is 0 on every row, so its terms are the ones left free.
        vanishing, reach = np.zeros(raw.shape), abs(raw[:, 0])
        for t, monomial in enumerate(fit.terms[1:], start=1):
            column, parent = monomial.column, raw[:, monomial.parent]
            new = (self._times(parent, column) - middle[:, column, None] * parent) / spread[:, column, None]
            new -= (fit.overlaps[:, t, None, :t] @ raw[:, :t])[:, 0]
            raw[:, t] = new * fit.gains[:, t]
            if not fit.gains[:, t].all():
                carried = self._times(vanishing[:, monomial.parent], column)
                rounding = 1e-8 * reach * np.linalg.norm(fit.overlaps[:, t], axis=1, keepdims=True)
                vanishing[:, t] = np.where(abs(new) > rounding, new, 0) * (fit.gains[:, t] == 0) + carried
            reach = reach + abs(raw[:, t])
        self._expanded = trained, raw, vanishing != 0
        return self._expanded[1:]

    def estimates(self, trained: Trained) -> Array:
        assert isinstance(trained.fit, PolynomialFit)
        raw = self._expand(trained)[0].mT @ trained.fit.weights
        return self.contrast(raw.reshape(*raw.shape[:2], trained.values, -1))

    def basis(self, trained: Trained, count: int) -> Basis:
        fit, (raw, vanishing) = trained.fit, self._expand(trained)
        assert isinstance(fit, PolynomialFit)
        used = sum(monomial.degree <= len(self._products[count - 1]) for monomial in fit.terms)
        rank = np.count_nonzero(fit.gains[:, :used, 0], axis=1)
        free = vanishing[:, :used, :count].any(1) & (rank < count)[:, None]
        return Basis(raw[:, :used, :count].mT, free, rank, lambda: fit.basis[:, :used])
