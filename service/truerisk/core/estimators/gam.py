"""Generalised additive models on natural cubic splines."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np

from truerisk.core.definition import integer
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Batch, Cost, Estimator, Fit, Incident, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.cubic import Smoother
from truerisk.core.estimators.inputs import Inputs
from truerisk.core.estimators.least_squares import whiteners
from truerisk.core.estimators.linear import LinearFit, fit_least_squares
from truerisk.core.estimators.logistic import SEPARATED, check_size, fit_logistic, logistic_cost
from truerisk.core.estimators.newton import Likelihood
from truerisk.core.layout import Task
from truerisk.core.table import Array

MOST_COLUMNS = 3000
MOST_CELLS = 100_000_000


def _basis(x: Array, df: int) -> tuple[Callable[[Array], Array], int]:
    """The natural splines that are 1 at one knot and 0 at the others, less the first; and how many there are.

    The df + 1 knots are evenly spaced quantiles of the distinct values, or all of those if there are fewer.
    """
    distinct = np.unique(x)
    if (count := min(df, len(distinct) - 1)) == 0:
        return lambda points: np.zeros((len(points), 1, 0)), 0
    knots = np.unique(np.interp(np.arange(count + 1) * (len(distinct) - 1) / count, np.arange(len(distinct)), distinct))
    smoother = Smoother(knots, np.ones(len(knots)), np.eye(len(knots))[:, 1:])
    return smoother.splines(np.array([-np.inf])), len(knots) - 1


def _widths(inputs: Inputs, df: int) -> list[int]:
    return [df if term.levels is None else len(term.levels) for term in inputs.terms]


class GamFit(Fit):
    """Least squares, or logistic regression, on a design with `df` columns for each numeric term."""

    def __init__(self, batch: Batch, df: int) -> None:
        self.batch, terms = batch, batch.inputs.terms
        self.edges = np.cumsum([0, *_widths(batch.inputs, df)])
        numeric = [(index, term.columns.start) for index, term in enumerate(terms) if term.levels is None]
        self.bases = [{index: _basis(x[:, column], df) for index, column in numeric} for x in batch.x]
        padding = np.array([[sum(df - count for _, count in bases.values())] for bases in self.bases], dtype=np.intp)
        redundant = padding + batch.inputs.redundant(batch.x, [batch.inputs.width])
        design = self._design(batch.x)
        self.inner: Fit
        self.linear: LinearFit
        if batch.task is Task.REGRESSION:
            self.inner = self.linear = fit_least_squares(
                design, batch.y, [design.shape[2]], intercept=True, redundant=redundant
            )
        else:
            self.inner = logistic = fit_logistic(design, batch.y, 0, redundant)
            self.linear = logistic.scores

    def _expand(self, replicate: int, term: int, columns: Array) -> Array:
        """A term's columns `[point, column]` as its columns of the design, without their padding."""
        basis = self.bases[replicate].get(term)
        return columns if basis is None else basis[0](columns[:, 0])[:, 0]

    def _design(self, x: Array) -> Array:
        design = np.zeros((len(self.bases), x.shape[1], self.edges[-1]))
        for replicate, own in enumerate(design):
            for index, term in enumerate(self.batch.inputs.terms):
                columns = self._expand(replicate, index, x[replicate % len(x), :, term.columns])
                own[:, self.edges[index] : self.edges[index] + columns.shape[1]] = columns
        return design

    chunk_cells = 1 << 17

    def predict(self, x: Array) -> Array:
        step = max(64, (1 << 22) // (len(self.bases) * int(self.edges[-1])))
        parts = [self.inner.predict(self._design(x[:, start : start + step])) for start in range(0, x.shape[1], step)]
        return np.concatenate(parts, axis=1)

    def incidents(self) -> dict[Incident, Any]:
        return self.inner.incidents()

    @cached_property
    def _roots(self) -> Array | None:
        """`[output, design column, ·]`: each output's coefficients have the covariance root·rootᵀ."""
        design, y, centre = self._design(self.batch.x[:1])[:1], self.batch.y[:1], self.linear.x_centre[:1]
        basis, n = next(whiteners(design, centre, 0)), y.shape[1]
        fitted = self.inner.predict(design)[:1, :, 0]
        if self.batch.task is Task.REGRESSION:
            spare = n - 1 - basis.shape[1]
            return basis[None] * np.sqrt(np.square(y - fitted).sum() / spare) if spare > 0 else None
        if self.incidents()[SEPARATED][0, 0] or not y.any(1).all() or y.shape[2] == 1:
            return None
        terms = np.concatenate([np.full((1, 1, n), n**-0.5), ((design - centre) @ basis).mT], axis=1)
        against_first = np.eye(y.shape[2])[:, 1:]
        information = Likelihood(terms, y.mT, np.zeros(1), against_first).information(fitted.mT)[0]
        values, vectors = np.linalg.eigh(information)
        root = (vectors / np.sqrt(np.maximum(values, 1e-300))).reshape(y.shape[2] - 1, terms.shape[1], -1)
        return np.pad(basis @ root[:, 1:], [(1, 0), (0, 0), (0, 0)])

    def partial(self, term: int, columns: Array, value: int = 0) -> tuple[Array, Array | None]:
        """The first replicate's effect of a term at its `columns` `[point, column]`, and the standard errors.

        Both are `[point, output]`. The effect averages 0 over the training rows. For classes it is in log-odds
        against the first class. There are no standard errors under separation, or with no residual df.
        """
        expanded = self._expand(0, term, columns)
        own = slice(self.edges[term], self.edges[term] + expanded.shape[1])
        centred = expanded - self.linear.x_centre[0, :, own]
        effect = centred @ self.linear.coefficients[0, own, value]
        if self.batch.task is Task.CLASSIFICATION:
            effect = effect - effect[:, :1]
        return effect, None if self._roots is None else np.linalg.norm(centred @ self._roots[:, own], axis=2).T


class Gam(Estimator):
    """A sum of one natural cubic spline for each numeric input and one effect for each level; log-odds for classes."""

    traits = Traits("Generalised additive model", parametric=True, flexibility="medium", interpretability="medium-high")

    kind: Literal["gam"] = kind_field()
    df: Annotated[int, *integer(ge=1, le=200)] = parameter(
        4, "Degrees of freedom of each numeric input, the intercept aside; 1 is a line.", larger="more flexible"
    )

    def check(self, shape: Shape) -> None:
        width = sum(_widths(shape.inputs, self.df))
        if width > (most := min(MOST_COLUMNS, MOST_CELLS // shape.n)):
            cause = f"df {self.df} makes {width:,} columns, and the limit for {shape.n:,} rows is {most:,}"
            raise Refusal("/df", f"{cause}; lower df or choose fewer features")
        check_size(shape, width)

    def cost(self, shape: Shape) -> Cost:
        n, width, terms = shape.n, sum(_widths(shape.inputs, self.df)), len(shape.inputs.terms)
        expand = 4e-8 * terms + 1e-8 * width
        inner = Cost(2e-5 + n * width * (1e-8 + 3e-10 * min(n, width)), 1e-9 * width)
        inner = inner if shape.layout.task is Task.REGRESSION else logistic_cost(shape, width)
        return Cost(inner.fit + 1.5e-4 * terms + n * expand, inner.predict + expand, inner.cells + n * width)

    def fit_degree(self, shape: Shape) -> Degree:
        is_linear = self.df == 1 and shape.layout.task is Task.REGRESSION
        return shape.inputs.degree() if is_linear else super().fit_degree(shape)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> GamFit:
        return GamFit(batch, self.df)
