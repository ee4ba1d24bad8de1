"""The distributions that a feature can have."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import special

from truerisk.core.definition import Count, Definition, Label, Level, Number, Positive, Probability, number
from truerisk.core.errors import Refusal, under
from truerisk.core.layout import Variable
from truerisk.core.populations.base import pick
from truerisk.core.probabilities import normalised
from truerisk.core.table import Array

# Beyond this many nodes the outer weights of rules on unbounded ranges underflow.
MOST_GAUSS_NODES = 160
# The share of an unbounded tail that a grid leaves out.
_TAIL = 0.005


@lru_cache(maxsize=256)
def _roots(family: Callable[..., tuple[Array, Array]], *arguments: float) -> tuple[Array, Array]:
    """A standard Gauss rule. Each takes an eigendecomposition, and a request asks for one for each feature."""
    return family(*arguments)


class BaseFeature(Definition):
    name: Label = Field(description="The name used in formulas and rows.")
    count: Count | None = Field(None, description="Makes this many copies: name `x` and count 3 give x1, x2 and x3.")

    @property
    def variables(self) -> list[Variable]:
        names = [self.name] if self.count is None else [f"{self.name}{i + 1}" for i in range(self.count)]
        return [Variable(name, self.sorted_levels) for name in names]

    @property
    def sorted_levels(self) -> tuple[str, ...] | None:
        return None

    @abstractmethod
    def quantile(self, u: Array) -> Array: ...

    def from_normal(self, z: Array) -> Array:
        """The value at the same quantile as a standard normal `z`."""
        return self.quantile(np.clip(special.ndtr(z), 1e-300, 1 - 2**-53))

    @property
    @abstractmethod
    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation."""

    def rule(self, degree: float) -> tuple[Array, Array] | None:
        """Nodes and weights that are exact for polynomials of this degree, if there are such."""
        if degree >= 2 * MOST_GAUSS_NODES or (rule := self.gauss(int(degree) // 2 + 1)) is None:
            return None
        return rule[0], rule[1] / rule[1].sum()

    def gauss(self, nodes: int) -> tuple[Array, Array] | None:
        return None

    def axis(self, points: int) -> Array:
        with np.errstate(all="ignore"):
            ends, near_ends = self.quantile(np.array([0.0, 1.0])), self.quantile(np.array([_TAIL, 1 - _TAIL]))
        low, high = np.where(np.isfinite(ends), ends, near_ends)
        return np.linspace(low, high, points)


class Uniform(BaseFeature):
    """Uniform between two numbers."""

    distribution: Literal["uniform"] = Field(description="The feature's distribution.")
    low: Number = Field(0.0, description="The lower end.")
    high: Number = Field(1.0, description="The upper end.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise Refusal("/high", f"high is {self.high:g}, but must be above low, which is {self.low:g}")
        return self

    def quantile(self, u: Array) -> Array:
        return self.low + (self.high - self.low) * u

    @property
    def moments(self) -> tuple[float, float]:
        return (self.low + self.high) / 2, (self.high - self.low) / math.sqrt(12)

    def gauss(self, nodes: int) -> tuple[Array, Array]:
        x, weights = _roots(special.roots_legendre, nodes)
        return self.quantile((x + 1) / 2), weights


class Normal(BaseFeature):
    """Normal."""

    distribution: Literal["normal"] = Field(description="The feature's distribution.")
    mean: Number = Field(0.0, description="The mean.")
    sd: Positive = Field(1.0, description="The standard deviation.")

    def quantile(self, u: Array) -> Array:
        return self.from_normal(special.ndtri(u))

    def from_normal(self, z: Array) -> Array:
        return z if (self.mean, self.sd) == (0, 1) else self.mean + self.sd * z

    @property
    def moments(self) -> tuple[float, float]:
        return self.mean, self.sd

    def gauss(self, nodes: int) -> tuple[Array, Array]:
        z, weights = _roots(special.roots_hermitenorm, nodes)
        return self.from_normal(z), weights


class Lognormal(BaseFeature):
    """The exponential of a normal."""

    distribution: Literal["lognormal"] = Field(description="The feature's distribution.")
    mu: Annotated[float, *number(ge=-100, le=100)] = Field(0.0, description="The mean of the logarithm.")
    sigma: Annotated[float, *number(gt=0, le=10)] = Field(1.0, description="The standard deviation of the logarithm.")

    def quantile(self, u: Array) -> Array:
        return np.exp(self.mu + self.sigma * special.ndtri(u))

    @property
    def moments(self) -> tuple[float, float]:
        mean = math.exp(self.mu + self.sigma**2 / 2)
        return mean, mean * math.sqrt(math.expm1(self.sigma**2))


class Exponential(BaseFeature):
    """Exponential."""

    distribution: Literal["exponential"] = Field(description="The feature's distribution.")
    rate: Annotated[float, *number(ge=1e-100)] = Field(1.0, description="One over the mean.")

    def quantile(self, u: Array) -> Array:
        return -np.log1p(-u) / self.rate

    @property
    def moments(self) -> tuple[float, float]:
        return 1 / self.rate, 1 / self.rate

    def gauss(self, nodes: int) -> tuple[Array, Array]:
        x, weights = _roots(special.roots_laguerre, nodes)
        return x / self.rate, weights


class Beta(BaseFeature):
    """Beta, on the unit interval."""

    distribution: Literal["beta"] = Field(description="The feature's distribution.")
    a: Annotated[float, *number(ge=0.001, le=1e6)] = Field(description="The first shape parameter.")
    b: Annotated[float, *number(ge=0.001, le=1e6)] = Field(description="The second shape parameter.")

    def quantile(self, u: Array) -> Array:
        return special.betaincinv(self.a, self.b, u)

    @property
    def moments(self) -> tuple[float, float]:
        mean = self.a / (self.a + self.b)
        return mean, math.sqrt(mean * (1 - mean) / (self.a + self.b + 1))

    def gauss(self, nodes: int) -> tuple[Array, Array] | None:
        with np.errstate(all="ignore"):
            x, weights = _roots(special.roots_jacobi, nodes, self.b - 1, self.a - 1)
        # The weights' common factor 2^(a + b - 1) B(a, b) leaves floating-point range for large shapes.
        return ((x + 1) / 2, weights) if 0 < weights.sum() < math.inf else None


class FiniteFeature(BaseFeature):
    @property
    @abstractmethod
    def atoms(self) -> tuple[Array, Array]:
        """The values, in the order that a correlation follows, and their probabilities."""

    @model_validator(mode="after")
    def _has_atoms(self) -> Self:
        _ = self.atoms
        return self

    def quantile(self, u: Array) -> Array:
        values, probabilities = self.atoms
        return values[pick(probabilities, u)]  # type: ignore[index]

    @property
    def moments(self) -> tuple[float, float]:
        values, probabilities = self.atoms
        mean = float(probabilities @ values)
        return mean, math.sqrt(probabilities @ (values - mean) ** 2)

    def rule(self, degree: float) -> tuple[Array, Array]:
        values, probabilities = self.atoms
        return values[probabilities > 0], probabilities[probabilities > 0]

    def axis(self, points: int) -> Array:
        return np.sort(self.rule(0)[0])


def _shares(field: str, values: list[float] | list[str], probabilities: list[float] | None) -> Array:
    if len(set(values)) < len(values):
        raise Refusal(f"/{field}", f"the {field} must all be different")
    if probabilities is None:
        return np.full(len(values), 1 / len(values))
    with under("/probabilities"):
        if len(probabilities) != len(values):
            raise Refusal("", f"there are {len(probabilities)} probabilities for {len(values)} {field}")
        return normalised(probabilities)


class Bernoulli(FiniteFeature):
    """1 with probability p, else 0."""

    distribution: Literal["bernoulli"] = Field(description="The feature's distribution.")
    p: Probability = Field(0.5, description="The probability of 1.")

    @cached_property
    def atoms(self) -> tuple[Array, Array]:
        return np.array([0.0, 1.0]), np.array([1 - self.p, self.p])


class Discrete(FiniteFeature):
    """One of a list of numbers."""

    distribution: Literal["discrete"] = Field(description="The feature's distribution.")
    values: list[Number] = Field(min_length=1, description="The possible values.")
    probabilities: list[Probability] | None = Field(None, description="One for each value; equal if absent.")

    @cached_property
    def atoms(self) -> tuple[Array, Array]:
        order = np.argsort(self.values)
        return np.array(self.values)[order], _shares("values", self.values, self.probabilities)[order]


class Categorical(FiniteFeature):
    """One of a list of named levels."""

    distribution: Literal["categorical"] = Field(description="The feature's distribution.")
    levels: list[Level] = Field(min_length=1, description="The levels. A correlation ranks them in this order.")
    probabilities: list[Probability] | None = Field(None, description="One for each level; equal if absent.")

    @cached_property
    def sorted_levels(self) -> tuple[str, ...]:
        return tuple(sorted(self.levels))

    @cached_property
    def atoms(self) -> tuple[Array, Array]:
        codes = {level: float(code) for code, level in enumerate(self.sorted_levels)}
        return np.array([codes[level] for level in self.levels]), _shares("levels", self.levels, self.probabilities)


Feature = Annotated[
    Uniform | Normal | Lognormal | Exponential | Beta | Bernoulli | Discrete | Categorical,
    Field(discriminator="distribution"),
]
