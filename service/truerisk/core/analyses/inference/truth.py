"""The limit of each coefficient as n grows: the same model fitted to the whole population."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from truerisk.core.analyses.inference.intervals import against_first, covariance_root
from truerisk.core.analyses.inference.terms import Basis, Terms
from truerisk.core.analyses.true_risk import scramble_size
from truerisk.core.errors import Refusal, under
from truerisk.core.estimate import Estimate, Measure, estimate
from truerisk.core.estimators.inputs import Inputs
from truerisk.core.estimators.lasso import Lasso
from truerisk.core.estimators.learner import Learner, Trained
from truerisk.core.estimators.linear import Linear, LinearEstimator
from truerisk.core.estimators.logistic import Logistic
from truerisk.core.estimators.newton import Likelihood, maximise
from truerisk.core.estimators.polynomial import Polynomial
from truerisk.core.integration import Integration
from truerisk.core.layout import Layout, Sample, Variable
from truerisk.core.populations.base import MOST_EXACT, Rule
from truerisk.core.table import Array

UNDETERMINED = "The population does not determine this coefficient: its term is collinear there, or too rare to find."
UNBOUNDED = "The classes are separated in the population, so this coefficient grows without limit."
MATCHES = "The model equals the truth at every integration point, so only rounding is left."
_SCRAMBLE_SIZES = (512, 2048)
_MOST_CELLS = 1 << 25
_ROUNDING = 1e-14
# Under weights whose roots are within this ratio, orthonormal functions have a well-conditioned Gram matrix.
_EVEN = 0.1


def has_limit(learner: Learner) -> bool:
    if isinstance(learner.estimator, Lasso):
        return learner.shape.layout.classes is None
    return isinstance(learner.estimator, LinearEstimator | Polynomial | Logistic)


@dataclass(frozen=True, eq=False)
class Limit:
    """`measure` is `[term, output]`, NaN where there is no limit. Within `rounding` of it, a value counts as equal."""

    measure: Measure
    rounding: Array | float = 0.0
    unbounded: Any = False

    def estimates(self) -> list[Estimate]:
        """By output, then by term."""
        shape = self.measure.value.shape
        found = self.measure.estimates()
        for place in np.flatnonzero(np.isnan(self.measure.value)).tolist():
            note = UNBOUNDED if np.broadcast_to(self.unbounded, shape).flat[place] else UNDETERMINED
            found[place] = estimate(None, None, self.measure.method, note)
        return [each for output in range(shape[1]) for each in found[output :: shape[1]]]


@dataclass(frozen=True, eq=False)
class _Weighted(Likelihood):
    """One population's expected log-likelihood, from points with `weights` that average 1."""

    weights: Array

    def evaluate(self, parameters: Array) -> tuple[Array, Array]:
        shares = super().evaluate(parameters)[1]
        return -(self.y * np.log(shares)).sum(1) @ self.weights, shares

    @cached_property
    def _scaled(self) -> Likelihood:
        return Likelihood(self.design * np.sqrt(self.weights), self.y, self.penalty, self.contrasts)

    def information(self, shares: Array) -> Array:
        return self._scaled.information(shares)

    def step(self, parameters: Array, shares: Array) -> tuple[Array, Array]:
        return replace(self._scaled, y=shares + (self.y - shares) * np.sqrt(self.weights)).step(parameters, shares)


class Limits:
    """Ridge's and logistic's penalties are set against a sum over the rows, and so vanish. The lasso's stays."""

    def __init__(self, learner: Learner, terms: Terms, asked: int | None, most_cells: int) -> None:
        population, size = learner.shape.population, len(terms.names) + learner.shape.layout.outputs
        assert population is not None
        self.learner, self.terms, self.population = learner, terms, population
        with under("/estimator"):
            degree = learner.degree * (learner.degree | population.mean_degree)
        points = scramble_size(population, asked, _SCRAMBLE_SIZES if size <= 100 else _SCRAMBLE_SIZES[:1])
        most_exact = min(MOST_EXACT, _MOST_CELLS // size)
        self.integration = Integration(population, degree, learner.seed, points=points, most_exact=most_exact)
        total = self.integration.points * len(self.integration.groups)
        if asked and total * size > most_cells:
            cause = f"{total:,} points for {size:,} coefficients pass the limit of {most_cells:,} values"
            raise Refusal("/integration_points", cause)
        passes = 8 * len(terms.outputs) ** 2 if isinstance(learner.estimator, Logistic) else 3
        each = total * size * (3e-8 * len(terms.outputs) + passes * (2e-9 + 5e-11 * size))
        self.seconds = (1e-3 + each) * (1 + len(set(terms.counts))) + total * population.seconds_a_point
        self._found: dict[int, Limit] = {}

    @cached_property
    def _rules(self) -> list[Rule]:
        rules = list(self.integration.rules())
        return [Rule(rule.x[rule.weights > 0], rule.weights[rule.weights > 0]) for rule in rules]

    @cached_property
    def _weights(self) -> Array:
        return np.concatenate([rule.weights for rule in self._rules]) / len(self._rules)

    @cached_property
    def _points(self) -> Sample:
        """Every group's points, with the true mean as their response."""
        x = np.concatenate([rule.x for rule in self._rules])
        with under("/population"):
            return Sample(x[None], self.population.truth(x).mean[None])

    @cached_property
    def _unweighted(self) -> Trained:
        """A least-squares fit to the points, for its basis."""
        learner = self.learner
        if not isinstance(learner.estimator, Linear | Polynomial):
            learner = replace(learner, variants=[Linear(kind="linear", intercept=self.terms.intercept)])
        return learner.fit(self._points)

    def at(self, value: int) -> Limit:
        variant, count = self.learner.variants[value], self.terms.counts[value]
        if isinstance(variant, Lasso) and variant.alpha > 0:
            groups, whole = self._lasso[1:, :, value], self._lasso[0, :, value]
            return Limit(Measure(groups, "quadrature").moved_to(whole) if len(groups) else Measure.known(whole))
        if count not in self._found:
            basis = self.terms.basis(self._unweighted, count)
            spanning = np.flatnonzero((values := basis.values()[0]).any(1))
            solve = self._most_likely if isinstance(variant, Logistic) else self._least_squares
            self._found[count] = solve(
                replace(basis, raw=basis.raw[..., spanning]),
                values if len(spanning) == len(values) else values[spanning],
            )
        return self._found[count]

    def _least_squares(self, basis: Basis, functions: Array) -> Limit:
        y, size, raw = self.terms.contrast(self._points.y[0]), len(functions), basis.raw[0]
        roots = np.sqrt(self._weights)
        if roots.min() > _EVEN * roots.max():
            scaled = functions * roots
            inverse = solve_triangular(np.linalg.cholesky(scaled @ scaled.T).T, np.eye(size), check_finite=False)
            weights = inverse @ (inverse.T @ (scaled @ (y * roots[:, None])))
        else:
            # Householder's QR stays accurate under very unequal weights if the heaviest rows come first.
            r: Any = np.linalg.qr((np.vstack([functions, y.T]) * roots).T[np.argsort(-roots)], mode="r")
            inverse = solve_triangular(r[:size, :size], np.eye(size), check_finite=False)
            weights = inverse @ r[:size, size:]
        gains = raw @ inverse @ inverse.T
        residuals = y - functions.T @ weights

        def influence(rows: slice) -> Array:
            return (gains @ functions[:, rows]).T[..., None] * residuals[rows, None]

        matches = abs(residuals).max() <= 1e3 * _ROUNDING * abs(y).max()
        return self._limit(basis, weights, None if matches else influence, basis.free[0, :, None])

    def _most_likely(self, basis: Basis, functions: Array) -> Limit:
        y, (size, count) = self._points.y.mT, functions.shape
        contrasts, penalty = against_first(y.shape[1]), np.zeros((1, size, size))
        likelihood = _Weighted(functions[None], y, penalty, contrasts, self._weights * count)
        found = maximise(likelihood)
        shares = likelihood.evaluate(found.parameters)[1]
        inverse_root, root, unbounded = covariance_root(likelihood.information(shares), basis.raw)
        gains, residuals = count * root[0] @ inverse_root[0].T, (y - shares)[0, 1:]

        def influence(rows: slice) -> Array:
            scores = (residuals[:, None, rows] * functions[:, rows]).reshape(gains.shape[2], -1)
            return (gains @ scores).T

        matches, unbounded = abs(residuals).max() <= 1e-11, unbounded[0].T | ~found.converged[0]
        limit = self._limit(basis, found.parameters[0].T, None if matches else influence, basis.free.T | unbounded)
        return replace(limit, unbounded=unbounded)

    def _limit(self, basis: Basis, weights: Array, influence: Any, void: Any) -> Limit:
        """From the solution in the basis. A group's own solution, to first order, is that plus its mean influence."""
        rounding = _ROUNDING * np.outer(abs(basis.raw[0]).sum(1), np.linalg.norm(weights, axis=0))
        value = basis.raw[0] @ weights
        value = np.where(void, np.nan, np.where(abs(value) > rounding, value, 0))
        if self.integration.exact is not None:
            return Limit(Measure.known(value), rounding)
        if influence is None:
            return Limit(Measure.known(value, "quadrature", 1e3 * rounding, MATCHES), rounding)
        edges = np.cumsum([0, *(len(rule.x) for rule in self._rules)])
        parts = [
            self.integration.integrate(rule, influence(slice(start, stop)))
            for rule, start, stop in zip(self._rules, edges, edges[1:], strict=False)
        ]
        return Limit(self.integration.measure(parts, signal=1e-300).moved_to(value), rounding)

    @cached_property
    def _lasso(self) -> Array:
        """`[·, term, sweep value, output]`: from all the points, then from each group where there are several.

        The lasso sees only means and covariances, so it is fitted to a few rows that have the population's.
        """
        inputs = self.learner.shape.inputs
        with under("/estimator"):
            both = np.hstack([inputs.encode(self._points.x[0]), self._points.y[0]])
        parts: Sequence[tuple[Array, Array]] = [(both, self._weights)]
        if (count := len(self._rules)) > 1:
            parts = [*parts, *zip(np.split(both, count), (rule.weights for rule in self._rules), strict=True)]
        numeric = Inputs(Layout(tuple(Variable(str(column)) for column in range(inputs.width))))
        learner, found = replace(self.learner, shape=replace(self.learner.shape, inputs=numeric)), []
        for points, weights in parts:
            mean = points[0] + weights @ (points - points[0])
            r: Any = np.linalg.qr((points - mean) * np.sqrt(weights)[:, None], mode="r")
            rows = (mean + np.sqrt(len(r)) * np.vstack([r, -r]))[None]
            found.append(self.terms.estimates(learner.fit(Sample(rows[..., :-1], rows[..., -1:])))[0])
        return np.array(found)
