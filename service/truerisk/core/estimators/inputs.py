"""From a sample's features to the numeric columns that an estimator sees."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal, under
from truerisk.core.formula import evaluate, expression
from truerisk.core.layout import Layout, by_columns
from truerisk.core.table import Array


@dataclass(frozen=True)
class Term:
    """A feature or a formula of features, and the columns that it fills: one, or an indicator for each level."""

    name: str
    columns: slice
    # The feature's position in the layout; None for a formula.
    position: int | None
    levels: tuple[str, ...] | None = None


def names_used(features: list[str], names: set[str]) -> set[str]:
    """Which of `names` an estimator's `features` need."""
    used: set[str] = set()
    for index, entry in enumerate(features):
        with under(f"/features/{index}"):
            used |= {entry} if entry in names else expression(entry).names & names
    return used


class Inputs:
    """An estimator's `features` resolved against a layout."""

    def __init__(self, layout: Layout, features: list[str] | None = None) -> None:
        self.layout = layout
        self.terms: list[Term] = []
        self.width = 0
        for index, entry in enumerate(layout.positions if features is None else features):
            if features is not None and entry in features[:index]:
                raise Refusal(f"/features/{index}", f"{entry!r} is listed twice")
            position = layout.positions.get(entry)
            levels = None if position is None else layout.features[position].levels
            start, self.width = self.width, self.width + (1 if levels is None else len(levels))
            self.terms.append(Term(entry, slice(start, self.width), position, levels))

    @cached_property
    def names(self) -> list[str]:
        """Each column's name; an indicator's is `feature[level]`."""
        return [
            name
            for term in self.terms
            for name in ([term.name] if term.levels is None else [f"{term.name}[{level}]" for level in term.levels])
        ]

    @cached_property
    def categories(self) -> list[Term]:
        return [term for term in self.terms if term.levels is not None]

    @cached_property
    def _is_identity(self) -> bool:
        return not self.categories and [term.position for term in self.terms] == list(range(len(self.layout.features)))

    def degree(self, terms: int | None = None) -> Degree:
        """The degree of a linear function of the columns of the first `terms` terms."""
        return self._whole_degree if terms is None else self._degree_of(self.terms[:terms])

    @cached_property
    def _whole_degree(self) -> Degree:
        return self._degree_of(self.terms)

    def _degree_of(self, chosen: list[Term]) -> Degree:
        plain = Degree.linear(self.layout, [term.position for term in chosen if term.position is not None])
        formulas = [expression(term.name).degree(self.layout, {}) for term in chosen if term.position is None]
        return reduce(Degree.__or__, formulas, plain)

    def redundant(self, columns: Array, counts: list[int], *, intercept: bool = True) -> Any:
        """How many of the first `counts` columns depend on the others through their encoding alone.

        A category's indicators sum to the intercept, and an unseen level's is 0. The shape is `[replicate, count]`.
        """
        total = np.zeros((len(columns), len(counts)), dtype=np.intp)
        for index, term in enumerate(self.categories):
            unseen = (~columns[..., term.columns].any(1)).sum(1, keepdims=True)
            total += (unseen + (intercept or index > 0)) * (term.columns.stop <= np.array(counts))
        return total

    def encode(self, x: Array) -> Array:
        """Features `[..., feature]` as columns `[..., column]`."""
        if self._is_identity:
            return x
        columns = by_columns(*x.shape[:-1], self.width)
        for index, term in enumerate(self.terms):
            if term.position is None:
                with under(f"/features/{index}"):
                    columns[..., term.columns.start] = evaluate(term.name, self.layout, x, {})
            elif term.levels is None:
                columns[..., term.columns.start] = x[..., term.position]
            else:
                columns[..., term.columns] = x[..., term.position, None] == np.arange(len(term.levels))
        return columns


def centre(x: Array) -> Array:
    """Each replicate's column means `[replicate, 1, column]`. A constant column's is exactly its value."""
    first, step = x[:, :1], max(1, (1 << 18) // max(1, x[:, 0].size))
    total = sum((x[:, start : start + step] - first).sum(1, keepdims=True) for start in range(0, x.shape[1], step))
    return first + total / x.shape[1]


class Preprocessing:
    """What is learned from the training columns `[replicate, row, column]` before an estimator sees them.

    A level that a replicate's training rows lack counts as an equal blend of the levels that they have. A model
    through the origin is neither centred nor blended, since either would hand it an intercept.
    """

    def __init__(self, inputs: Inputs, columns: Array, *, standardize: bool, through_origin: bool) -> None:
        seen: list[tuple[slice, Any]] = [
            (term.columns, columns[..., term.columns].any(1, keepdims=True)) for term in inputs.categories
        ]
        self._blends = [] if through_origin else [(where, levels) for where, levels in seen if not levels.all()]
        # Standardised columns are (columns − shift) / scale.
        self.shift: Array | None = None
        self.scale: Array | None = None
        if standardize:
            means = centre(columns)
            deviations = columns - means
            sd = np.sqrt(np.square(deviations, out=deviations).mean(1, keepdims=True))
            self.shift, self.scale = means * (not through_origin), np.where(sd > 0, sd, 1)

    def rescale(self, columns: Array) -> Array:
        if self.scale is None or self.shift is None:
            return columns
        centred = columns - self.shift
        return np.divide(centred, self.scale, out=centred)

    def apply(self, columns: Array) -> Array:
        """New points `[replicate or 1, point, column]`, prepared as each replicate's training rows were."""
        if self._blends:
            columns = np.array(np.broadcast_to(columns, (len(self._blends[0][1]), *columns.shape[1:])))
            for where, seen in self._blends:
                known = (columns[..., where] * seen).any(-1, keepdims=True)
                columns[..., where] = np.where(known, columns[..., where], seen / seen.sum(-1, keepdims=True))
        return self.rescale(columns)
