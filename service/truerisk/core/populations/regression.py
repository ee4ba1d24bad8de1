"""A numeric response: a mean plus noise."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, Tag

from truerisk.core.definition import Definition, Number, by_shape
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal, listing, under
from truerisk.core.formula import Formula, evaluate
from truerisk.core.layout import Layout, Truth
from truerisk.core.limits import WorkLimits
from truerisk.core.populations.declared import DeclaredPopulation
from truerisk.core.populations.noise import Noise
from truerisk.core.table import Array

_NO_NOISE = Noise(sd=0.0)


class LinearMean(Definition):
    """A mean that is linear in the features."""

    intercept: Number = Field(0.0, description="The mean where every feature is 0.")
    coefficients: list[Number] = Field(description="One for each feature, in order.")


class RegressionPopulation(DeclaredPopulation):
    """Y = mean(X) + sd(X) · ε."""

    kind: Literal["regression"] = Field(description="The kind of population.")
    mean: Annotated[
        Annotated[Formula, Tag("<formula>")] | Annotated[LinearMean, Tag("<linear>")],
        by_shape(lambda value: "<linear>" if isinstance(value, dict) else "<formula>", "a formula or coefficients"),
    ] = Field(description="The mean of the response: a formula, or an intercept and coefficients.")
    noise: Noise | None = Field(None, description="Added to the mean. Without it the response equals its mean.")

    @cached_property
    def layout(self) -> Layout:
        return self.build_layout()

    @property
    def law(self) -> Noise:
        return self.noise or _NO_NOISE

    @property
    def formulas(self) -> list[str | float]:
        return [self.law.sd] if isinstance(self.mean, LinearMean) else [self.law.sd, self.mean]

    @cached_property
    def _coefficients(self) -> Array:
        assert isinstance(self.mean, LinearMean)
        given, features = self.mean.coefficients, self.layout.features
        if len(given) != len(features):
            raise Refusal("/coefficients", f"there are {len(given)} coefficients for {len(features)} features")
        if names := [each.name for each, weight in zip(features, given, strict=True) if weight and each.levels]:
            raise Refusal("/coefficients", f"{listing(names)} is a category; give it 0, or write the mean as a formula")
        return np.array(given)

    def mean_at(self, x: Array) -> Array:
        with under("/mean"):
            if isinstance(self.mean, LinearMean):
                return self.mean.intercept + x @ self._coefficients
            return evaluate(self.mean, self.layout, x, self.parameters)

    def sd_at(self, x: Array) -> Array:
        """The noise's sd at points of the support, where it must not be negative."""
        sd = self._signed_sd(x)
        if (negative := sd < 0).any():
            value, where = sd[negative][0], self.layout.where(x, negative)
            raise Refusal("/noise/sd", f"the noise's sd is {value:.4g} at {where}; it cannot be negative")
        return sd

    def _signed_sd(self, x: Array) -> Array:
        with under("/noise/sd"):
            return evaluate(self.law.sd, self.layout, x, self.parameters)

    def truth(self, x: Array) -> Truth:
        # The points of an exact rule can lie outside the support, where a polynomial sd may well be negative.
        return Truth(self.mean_at(x)[..., None], self._signed_sd(x) ** 2)

    def respond(self, x: Array, u: Array) -> Array:
        return (self.mean_at(x) + self.sd_at(x) * self.law.quantile(u))[..., None]

    def check(self, limits: WorkLimits | None = None) -> None:
        super().check(limits)
        self.sd_at(self.checkpoints)

    @cached_property
    def mean_degree(self) -> Degree:
        if isinstance(self.mean, LinearMean):
            return Degree.linear(self.layout, np.flatnonzero(self._coefficients).tolist())
        return self.degree_of([self.mean])

    @cached_property
    def variance_degree(self) -> Degree:
        return self.degree_of([self.law.sd]) ** 2
