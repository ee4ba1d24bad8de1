"""Textbook standard errors and intervals for a batch of fits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from truerisk.core.analyses.inference.terms import Basis, Terms
from truerisk.core.estimators.base import BaseEstimator
from truerisk.core.estimators.lasso import Lasso
from truerisk.core.estimators.learner import Trained
from truerisk.core.estimators.linear import Linear
from truerisk.core.estimators.logistic import Logistic, LogisticFit
from truerisk.core.estimators.newton import Likelihood
from truerisk.core.estimators.polynomial import Polynomial
from truerisk.core.estimators.ridge import Ridge
from truerisk.core.estimators.scikit import NOT_CONVERGED
from truerisk.core.table import Array

# In an orthonormal basis, information below this belongs to a direction along which the likelihood never turns down.
_FLAT = 1e-10
# Residuals this small beside the response are rounding.
_ROUNDING = 1e-14


def has_intervals(estimator: BaseEstimator) -> bool:
    """Whether it is plain least squares or maximum likelihood."""
    if isinstance(estimator, Ridge | Lasso | Logistic):
        return estimator.alpha == 0
    return isinstance(estimator, Linear | Polynomial)


def residual_squares(trained: Trained) -> Array:
    """The sums of squared training residuals, `[replicate, sweep value, output]`; 0 where only rounding is left."""
    y = trained.batch.y
    total = sum(np.square(fitted - y[:, rows, None]).sum(1) for rows, fitted in trained.training_chunks())
    return np.where(total > _ROUNDING**2 * np.einsum("rno,rno->ro", y, y)[:, None], total, 0)


def covariance_root(information: Array, raw: Array) -> tuple[Array, Array, Any]:
    """Roots of the inverse of `information` and of the coefficients' covariance, and which coefficients run off.

    The parameters are each class's log-odds against the first, in a basis whose coefficients are `raw`. The results
    are `[replicate, parameter, ·]`, `[replicate, class − 1, term, ·]` and `[replicate, class − 1, term]`.
    """
    values, vectors = np.linalg.eigh(information)
    flat = values < _FLAT
    loads = raw[:, None] @ vectors.reshape(len(raw), -1, raw.shape[2], values.shape[1])
    lengths = np.linalg.norm(raw, axis=2)[:, None]
    unbounded = np.linalg.norm(loads * flat[:, None, None], axis=3) > 1e-5 * lengths
    gains = np.where(flat, np.inf, values) ** -0.5
    return vectors * gains[:, None], loads * gains[:, None, None], unbounded


def against_first(classes: int) -> Array:
    """`Likelihood.contrasts` under which the parameters are log-odds against the first class."""
    return np.eye(classes)[:, 1:]


@dataclass(frozen=True, eq=False)
class Intervals:
    """`estimate` and `std_error` are `[replicate, term, output]`, the second NaN where there is none."""

    estimate: Array
    std_error: Array
    # The residual degrees of freedom `[replicate, 1, 1]`; infinite where the statistic is normal.
    df: Array
    basis: Basis
    # Where separation or a missing class leaves the likelihood without a maximum.
    unbounded: Any = False

    @cached_property
    def half_width(self) -> Array:
        distinct, where = np.unique(self.df, return_inverse=True)
        return self.std_error * stdtrit(distinct, 0.975)[where]

    @property
    def statistic(self) -> Array:
        return np.where(self.std_error > 0, self.estimate / self.std_error, np.nan)

    @property
    def p_value(self) -> Array:
        return 2 * stdtr(self.df, -abs(self.statistic))


class Tables:
    """The coefficients of a batch, at each sweep value."""

    def __init__(self, terms: Terms, trained: Trained) -> None:
        self.terms, self.trained = terms, trained
        self.estimates = terms.estimates(trained)
        self._bases: dict[int, Basis] = {}

    @cached_property
    def squares(self) -> Array:
        return residual_squares(self.trained)

    def basis(self, value: int) -> Basis:
        """Kept until a value with other terms is asked for."""
        if (count := self.terms.counts[value]) not in self._bases:
            self._bases = {count: self.terms.basis(self.trained, count)}
        return self._bases[count]

    def intervals(self, value: int) -> Intervals:
        basis, trained = self.basis(value), self.trained
        estimate = self.estimates[:, : self.terms.counts[value], value]
        if isinstance(trained.fit, LogisticFit):
            return self._from_likelihood(estimate, basis, trained.fit)
        df = (trained.batch.x.shape[1] - basis.rank)[:, None, None]
        variance = self.terms.contrast(self.squares[:, value, None]) / np.where(df > 0, df, np.nan)
        lengths = np.where(basis.free, np.nan, np.hypot.reduce(basis.raw, axis=2, initial=0))
        return Intervals(estimate, lengths[..., None] * np.sqrt(variance), df, basis)

    def _from_likelihood(self, estimate: Array, basis: Basis, fit: LogisticFit) -> Intervals:
        y = self.trained.batch.y
        shares = np.concatenate([fitted[:, :, 0].mT for _, fitted in self.trained.training_chunks()], axis=2)
        information = Likelihood(basis.values(), y.mT, np.zeros(1), against_first(y.shape[2])).information(shares)
        _, root, unbounded = covariance_root(information, basis.raw)
        void = unbounded.mT | basis.free[..., None] | fit.incidents()[NOT_CONVERGED][..., None] | ~np.isfinite(estimate)
        std_error = np.where(void, np.nan, np.linalg.norm(root, axis=3).mT)
        return Intervals(estimate, std_error, np.full((len(y), 1, 1), np.inf), basis, unbounded.mT)
