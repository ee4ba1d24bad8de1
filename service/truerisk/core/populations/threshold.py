"""Two classes made by cutting a numeric response."""

from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, Tag, model_validator

from truerisk.core.definition import Definition, Level, Number, OrName, Positive, by_shape
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal, under
from truerisk.core.layout import Layout, Truth
from truerisk.core.limits import WorkLimits
from truerisk.core.populations.base import BasePopulation, Rule
from truerisk.core.populations.regression import RegressionPopulation
from truerisk.core.randomness import Stream, inside, scrambled_sobol
from truerisk.core.table import Array

_MEDIAN_CELLS = 1 << 20


class FractionOfMedian(Definition):
    """A cutoff relative to the response's median."""

    fraction_of_median: Positive = Field(description="0.6 cuts at 60% of the median.")


class ClassNames(Definition):
    """What to call the two classes."""

    below: Level = Field("below", description="The class of responses below the cutoff.")
    above: Level = Field("above", description="The class of responses at or above it.")

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.below == self.above:
            raise Refusal("/above", "the two classes need different names")
        return self

    @property
    def in_order(self) -> tuple[str, ...]:
        return tuple(sorted([self.below, self.above]))


class Threshold(Definition):
    """Turns a numeric response into two classes."""

    cutoff: Annotated[
        Annotated[Number, Tag("<number>")] | Annotated[FractionOfMedian, Tag("<median>")],
        by_shape(lambda value: "<median>" if isinstance(value, dict) else "<number>", "a number or a fraction"),
    ] = Field(description='A number, or `{"fraction_of_median": 0.6}`.')
    classes: ClassNames = Field(ClassNames(), description="The names of the two classes.")


class ThresholdPopulation(Threshold, BasePopulation):
    """A regression population's response, cut in two. The class probabilities follow from its noise law."""

    kind: Literal["threshold"] = Field(description="The kind of population.")
    population: Annotated[RegressionPopulation, OrName()] = Field(description="The population to cut.")

    @cached_property
    def layout(self) -> Layout:
        with under("/population"):
            return replace(self.population.layout, classes=self.classes.in_order)

    @property
    def width(self) -> int:
        return self.population.width

    @cached_property
    def cut(self) -> float:
        if isinstance(self.cutoff, FractionOfMedian):
            return self.cutoff.fraction_of_median * _median(self.population.model_dump_json())
        return self.cutoff

    @property
    def class_order(self) -> list[int]:
        # Below comes first, so a sample is the regression population's sample, cut.
        return [self.classes.in_order.index(label) for label in (self.classes.below, self.classes.above)]

    def locate(self, u: Array) -> Array:
        return self.population.locate(u)

    def truth(self, x: Array) -> Truth:
        with under("/population"):
            z = _standard_gap(self.cut, self.population.mean_at(x), self.population.sd_at(x))
        # The smaller comes from its own tail: one minus the other would round it to 0.
        smaller, rare = self.population.law.cdf(-abs(z)), z < 0
        both = [abs(~rare - smaller), abs(rare - smaller)]
        return Truth(np.moveaxis(np.array([both[each] for each in self.class_order]), 0, -1))

    def axis(self, position: int, points: int) -> Array:
        return self.population.axis(position, points)

    def exact_rule(self, integrand: Degree, most: int) -> Rule | None:
        return self.population.exact_rule(integrand, most)

    @property
    def mean_degree(self) -> Degree:
        return (self.population.mean_degree | self.population.variance_degree).opaque()

    def with_parameter(self, name: str, value: float) -> Self:
        return self.revised(population=self.population.with_parameter(name, value))

    def remarks(self) -> list[str]:
        if not isinstance(self.cutoff, FractionOfMedian):
            return []
        return [f"The classes are cut at {self.cut:.9g}, which is {self.cutoff.fraction_of_median:g} times the median."]

    def check(self, limits: WorkLimits | None = None) -> None:
        with under("/population"):
            self.population.check(limits)


def _standard_gap(cut: float, mean: Array, sd: Array) -> Array:
    """(cut − mean) / sd. Without noise, a mean exactly at the cut counts as above it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(sd > 0, (cut - mean) / sd, np.where(mean < cut, np.inf, -np.inf))


@lru_cache(maxsize=64)
def _median(definition: str) -> float:
    """The response's median, on fixed points, so that the classes do not depend on a run's seed."""
    from scipy.optimize import brentq  # Slow to import, and the API process does not need it.

    population = RegressionPopulation.model_validate_json(definition)
    points = 1 << min(17, (_MEDIAN_CELLS // population.dimension).bit_length() - 1)
    rule = population.exact_rule((population.mean_degree | population.variance_degree).opaque(), points)
    if rule is None:
        u = scrambled_sobol(0, Stream.INTEGRATION, [0], points, population.dimension)[0]
        rule = Rule(population.locate(inside(u)), np.full(points, 1 / points))
    mean, sd, weights = population.mean_at(rule.x), population.sd_at(rule.x), rule.weights
    if not sd.any():
        # Midway where exactly half lies on either side of a gap, as for a sample.
        return float(np.quantile(mean, [0.5 - 1e-9, 0.5 + 1e-9], weights=weights, method="inverted_cdf").mean())

    def excess_share(cut: float) -> float:
        return float(weights @ population.law.cdf(_standard_gap(cut, mean, sd))) - 0.5

    # A median lies within one standard deviation of the mean.
    centre = weights @ mean
    spread = 1.01 * np.sqrt(weights @ ((mean - centre) ** 2 + sd**2)) + 1e-15 * abs(centre)
    return float(brentq(excess_share, centre - spread, centre + spread, xtol=1e-13 * spread, maxiter=500))
