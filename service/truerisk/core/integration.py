"""Integrals over a population's features: exact where a rule exists, else from independent Sobol scrambles."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product, repeat

import numpy as np

from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal
from truerisk.core.estimate import Measure
from truerisk.core.populations.base import CHECKED_TAIL, BasePopulation, Rule
from truerisk.core.randomness import Stream, generators, inside, scrambled_sobol
from truerisk.core.table import Array
from truerisk.core.tails import DIVERGENT, divergent

GROUPS = 20
_CELLS_AT_ONCE = 1 << 16
_MOST_EXACT_CELLS = 1 << 25
# In more dimensions, the unequal weights cost more than crowding gains.
_MOST_CROWDED_DIMENSIONS = 3
_FAR_TAIL = 2.0**-52


@dataclass(frozen=True, eq=False)
class GroupIntegral:
    """One group's integral `[...]`, with what shows whether its error can be trusted."""

    value: Array
    # The largest step that the integrand takes, and its largest weighted values `[..., term]`.
    jump: Array | None = None
    largest: Array | None = None


class Integration:
    """Integration points for each group. They depend on the seed and the group alone, which pairs two runs.

    `points` is the size of one scramble, and `most_exact` that of the largest exact rule worth using in their place.
    `check` refuses points at which the integrand is undefined for another reason than the population's truth.
    """

    def __init__(
        self,
        population: BasePopulation,
        integrand: Degree,
        seed: int,
        *,
        points: int,
        most_exact: int,
        stream: Stream = Stream.INTEGRATION,
        bounded: bool = False,
        check: Callable[[Array], object] | None = None,
    ) -> None:
        self.population, self.seed, self.stream, self.bounded = population, seed, stream, bounded
        most = min(most_exact, _MOST_EXACT_CELLS // len(population.layout.features))
        self.exact = population.exact_rule(integrand, most)
        self.points = points if self.exact is None else len(self.exact.weights)
        self._checks = [population.truth, check] if check else [population.truth]

    @cached_property
    def _reaches_far(self) -> bool:
        """False for log(x) on a normal x that is almost never negative. Points then stay within what was checked."""
        dimension = self.population.dimension
        x = self.population.extremes(_FAR_TAIL)
        if 1 < dimension <= _MOST_CROWDED_DIMENSIONS:
            x = np.concatenate([x, self.population.locate(np.array([*product([1e-6, 1 - 1e-6], repeat=dimension)]))])
        try:
            for check in self._checks:
                check(x)
        except Refusal:
            return False
        return True

    @property
    def groups(self) -> range:
        """The groups that a single integral needs."""
        return range(GROUPS if self.exact is None else 1)

    def portions(self, groups: range) -> Iterator[tuple[range, Rule]]:
        """The groups a few at a time, with their rules end to end, since a small rule costs mostly numpy's calls."""
        step = max(1, _CELLS_AT_ONCE // (self.points * self.population.dimension))
        for start in range(0, len(groups), step):
            yield groups[start : start + step], self._scrambles(groups[start : start + step])

    def rules(self, groups: range | None = None) -> Iterator[Rule]:
        """One for each group; by default, for those that a single integral needs."""
        groups = self.groups if groups is None else groups
        if self.exact is not None:
            return repeat(self.exact, len(groups))
        return (rule for some, joined in self.portions(groups) for rule in joined.split(len(some)))

    def _scrambles(self, groups: range) -> Rule:
        dimension, weights = self.population.dimension, np.ones((len(groups), self.points))
        if dimension > 1:
            u = scrambled_sobol(self.seed, self.stream, groups, self.points, dimension)
        else:  # On a line the scramble is one point in each cell.
            within = np.array([rng.random(self.points) for rng in generators(self.seed, self.stream, groups)])
            u = (np.arange(self.points) + within)[..., None] / self.points
        if not self._reaches_far:
            u = np.clip(u, CHECKED_TAIL, 1 - CHECKED_TAIL)
        elif dimension == 1 or (dimension <= _MOST_CROWDED_DIMENSIONS and not self.bounded):
            # Points crowd towards the ends, where fits and tails change fastest and would rule the error and skew it.
            u, weights = u * u * (3 - 2 * u), (u * (1 - u)).prod(2)
        weights /= weights.sum(1, keepdims=True)
        return Rule(self.population.locate(inside(u).reshape(-1, dimension)), weights.ravel())

    def integrate(self, rule: Rule, values: Array) -> GroupIntegral:
        """One group's integral of `values` `[point, ...]`."""
        # With the points last, where numpy sums and sorts fastest.
        along = np.ascontiguousarray(values.transpose(*range(1, values.ndim), 0))
        terms = along * rule.weights
        total = terms.sum(-1)
        if self.exact is not None:
            return GroupIntegral(total)
        np.abs(terms, out=terms).sort()
        if self.population.dimension == 1:
            steps = abs(along[..., 1:] - along[..., :-1]) * rule.weights[1:]
        else:
            steps = terms[..., 1:] - terms[..., :-1]
        kept = 3 * math.isqrt(self.points // GROUPS) + 4
        return GroupIntegral(total, steps.max(-1) * self.points, terms[..., -kept:] * self.points)

    def measure(self, parts: Sequence[GroupIntegral], weights: Array | None = None, signal: float = 0.0) -> Measure:
        """The groups' integrals as one. `signal` is the response's mean square, against which rounding is judged."""
        groups = np.array([part.value for part in parts])
        if self.exact is not None:
            return Measure(groups, "exact", weights)
        points = self.points * len(parts)
        # Scrambles can all agree on a step and still be off, by about the step over the number of points.
        jump = np.median([part.jump for part in parts], axis=0)
        unseen = 1.0 if self.bounded else np.maximum(abs(groups[0]), signal or 1.0)
        flat = (jump == 0) & (np.ptp(groups, axis=0) <= 1e-14 * abs(groups[0]))
        largest = np.moveaxis(np.concatenate([part.largest for part in parts], axis=-1), -1, 0)
        if self.bounded:  # Where a handful of points carry the whole integral, its bulk may lie between the points.
            flat |= largest.max(0) > 0.1 * points * groups.mean(0)
        floor = np.where(flat, unseen, jump) / points if len(parts) > 1 else np.nan
        doubts = {} if self.bounded else {DIVERGENT: divergent(largest, points, signal)}
        return Measure(groups, "quadrature", weights, floor, doubts)

    def integrals(self, integrand: Callable[[Array], Array], groups: range | None = None) -> list[GroupIntegral]:
        """Each group's integral of a function from points `[point, feature]` to values `[point, ...]`."""
        return [self.integrate(rule, integrand(rule.x)) for rule in self.rules(groups)]
