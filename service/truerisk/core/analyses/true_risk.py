"""Population risk as two integrals: the loss that no predictor avoids, and a fit's excess over it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from truerisk.core.errors import under
from truerisk.core.estimate import Measure
from truerisk.core.estimators.fixed import Bayes
from truerisk.core.estimators.learner import Learner
from truerisk.core.integration import GROUPS, GroupIntegral, Integration
from truerisk.core.layout import Truth
from truerisk.core.losses import Loss
from truerisk.core.populations.base import MOST_EXACT, BasePopulation, Rule
from truerisk.core.table import Array


def scramble_size(population: BasePopulation, asked: int | None, by_dimension: Sequence[int]) -> int:
    """The points in one of the scrambles: a power of two. The last of `by_dimension` serves all higher ones."""
    if asked is None:
        return by_dimension[min(population.dimension, len(by_dimension)) - 1]
    return 1 << (-(-asked // GROUPS) - 1).bit_length()


class Ground(NamedTuple):
    """A group's points for the excess, the truth there, and its part of an irreducible error that is not exact."""

    rule: Rule
    truth: Truth
    noise: GroupIntegral | None


class TrueRisk:
    """Where neither integral is exact they share their points, so that the truth is found once."""

    def __init__(self, learner: Learner, loss: Loss, points: int, most_exact: int = MOST_EXACT) -> None:
        population = learner.shape.population
        assert population is not None
        self.population, self.loss, self._is_bayes = population, loss, isinstance(learner.estimator, Bayes)
        with under("/estimator"):
            degrees = loss.excess_degree(learner.degree, population), loss.irreducible_degree(population)
        self.excess, self._noise = (
            Integration(
                population,
                degree,
                learner.seed,
                points=points,
                most_exact=most,
                bounded=loss.bounded,
                check=learner.check_points,
            )
            for degree, most in zip(degrees, (most_exact, MOST_EXACT), strict=True)
        )

    def _truth(self, x: Array) -> Truth:
        with under("/population"):
            return self.population.truth(x)

    def _irreducible_at(self, x: Array) -> Array:
        return self.loss.irreducible(self._truth(x))[:, None]

    @cached_property
    def _exact_truth(self) -> Truth:
        assert self.excess.exact is not None
        return self._truth(self.excess.exact.x)

    def grounds(self, groups: range) -> Iterator[Ground]:
        if self.excess.exact is not None:
            sampled = self._noise.exact is None
            for noise in self._noise.integrals(self._irreducible_at, groups) if sampled else [None] * len(groups):
                yield Ground(self.excess.exact, self._exact_truth, noise)
            return
        for some, joined in self.excess.portions(groups):
            truths, size = self._truth(joined.x), self.excess.points
            for index, rule in enumerate(joined.split(len(some))):
                truth, noise = truths.at(slice(index * size, (index + 1) * size)), None
                if self._noise.exact is None:
                    noise = self._noise.integrate(rule, self.loss.irreducible(truth)[:, None])
                yield Ground(rule, truth, noise)

    @property
    def groups(self) -> range:
        """The groups that one fit needs."""
        return max(self.excess.groups, self._noise.groups, key=len)

    def irreducible(self, parts: Sequence[GroupIntegral | None], weights: Array | None = None) -> Measure:
        if self._noise.exact is not None:
            return self._noise.measure(self._noise.integrals(self._irreducible_at))
        return self._noise.measure([part for part in parts if part], weights)

    def reducible(self, parts: Sequence[GroupIntegral], weights: Array | None = None) -> Measure:
        if self._is_bayes:
            return Measure.known(np.zeros_like(parts[0].value))
        return self.excess.measure(parts, weights, self.signal)

    @cached_property
    def reach(self) -> float:
        """About the largest excess risk that a rare training sample could cause; 0 unless the support is finite."""
        if self.population.layout.classes is not None:
            return 1
        if self.population.finite_support is None:
            return 0
        truth = self._truth(self.population.finite_support.x)
        return float(np.ptp(truth.mean) ** 2 + self.loss.irreducible(truth).max())

    @cached_property
    def signal(self) -> float:
        """The response's typical square, against which rounding is judged."""
        return float(np.median(np.square(self._truth(self.population.probe).mean).sum(-1)))
