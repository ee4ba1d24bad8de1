"""What every population can do: draw samples, know the truth, and offer exact integration where it exists."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from truerisk.core.definition import Definition, text
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal
from truerisk.core.layout import Layout, Sample, Truth, by_columns
from truerisk.core.limits import WorkLimits
from truerisk.core.randomness import Stream, generator, inside, uniforms
from truerisk.core.table import Array

_PROBE_POINTS = 256
_MOST_EXTREME_FEATURES = 32
CHECKED_TAIL = 1e-6
# The points in the largest exact rule that is worth using.
MOST_EXACT = 1 << 18


@dataclass(frozen=True, eq=False)
class Rule:
    """Integration points `x` `[point, feature]` with `weights` that sum to 1."""

    x: Array
    weights: Array

    def split(self, count: int) -> list["Rule"]:
        """So many rules of one size that were laid end to end."""
        x, weights = self.x.reshape(count, -1, self.x.shape[1]), self.weights.reshape(count, -1)
        return [*map(Rule, x, weights)]


class BasePopulation(Definition):
    """A joint distribution of features and response. Samples and integration points both come from uniforms."""

    description: Annotated[str, *text(max_length=2000)] | None = Field(
        None, description="Free text about the population. It changes no result."
    )

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    def dimension(self) -> int:
        """How many uniforms `locate` takes for one point."""
        return len(self.layout.features)

    @abstractmethod
    def locate(self, u: Array) -> Array:
        """Features `[..., feature]` from independent uniforms `[..., dimension]`."""

    @abstractmethod
    def truth(self, x: Array) -> Truth:
        """The response's law at `x` `[..., feature]`. Refuses a point at which it is undefined."""

    @abstractmethod
    def axis(self, position: int, points: int) -> Array:
        """Ascending values that span a feature: all of a finite one's, else `points` evenly spaced."""

    def exact_rule(self, integrand: Degree, most: int) -> Rule | None:
        """At most `most` points that integrate any function of this degree exactly, if there are such."""
        return None

    @cached_property
    def finite_support(self) -> Rule | None:
        return self.exact_rule(Degree.linear(self.layout).opaque(), MOST_EXACT)

    @property
    def mean_degree(self) -> Degree:
        """The degree of `Truth.mean`."""
        return Degree.linear(self.layout).opaque()

    @property
    def variance_degree(self) -> Degree:
        """The degree of `Truth.variance`."""
        return self.mean_degree

    @property
    def class_order(self) -> Sequence[int]:
        """The order in which classes are drawn. It ignores their names, so renaming one changes no sample."""
        return range(self.layout.outputs)

    def respond(self, x: Array, u: Array) -> Array:
        """Responses `[..., output]` at `x`, from one uniform `[...]` each."""
        shares = self.truth(x).mean
        *bounds, total = accumulate(shares[..., each] for each in self.class_order)
        passed = sum((u * total > bound for bound in bounds), np.zeros(u.shape, dtype=np.intp))
        return self.layout.encode_response(np.take(self.class_order, passed))

    def with_parameter(self, name: str, value: float) -> Self:
        raise Refusal("", "this kind of population has no formulas, and so no parameters to sweep")

    def remarks(self) -> list[str]:
        """What a result should say about this population."""
        return []

    def check(self, limits: WorkLimits | None = None) -> None:
        """Refuse what the JSON alone cannot show: unknown names, and formulas that fail at typical points."""
        if limits and (count := self.width) > limits.max_features:
            raise Refusal("", f"the population has {count:,} features, and the limit is {limits.max_features:,}")
        self.truth(self.checkpoints)

    @property
    def width(self) -> int:
        """The number of features, found without building anything that large."""
        return len(self.layout.features)

    @property
    def seconds_a_point(self) -> float:
        """Rough time to place one point and find the truth there."""
        return 3e-8 * (self.dimension + self.layout.outputs)

    @cached_property
    def probe(self) -> Array:
        """A few typical points, the same for every request."""
        points = max(8, min(_PROBE_POINTS, 4096 // self.dimension))
        return self.locate(inside(generator(0, Stream.SAMPLE).random((points, self.dimension))))

    def extremes(self, tail: float) -> Array:
        """Points that leave this share of one feature's values beyond them. Of many features, the first ones."""
        ends = np.eye(min(self.dimension, _MOST_EXTREME_FEATURES), self.dimension)
        return self.locate(0.5 + (0.5 - tail) * np.concatenate([ends, -ends]))

    @cached_property
    def checkpoints(self) -> Array:
        """Where every formula must be defined: typical points, and those that a run could well meet."""
        return np.concatenate([self.probe, self.extremes(CHECKED_TAIL)])

    def draw(
        self, n: int, seed: int, replicates: Sequence[int], stream: Stream = Stream.SAMPLE, x: Array | None = None
    ) -> Sample:
        """One sample for each replicate's number. With `x` `[row, feature]`, only the responses are drawn.

        A row takes its uniforms one after another, the response's last. So a larger n extends a sample, and
        the noise has no effect on the features.
        """
        features = by_columns(len(replicates), n, len(self.layout.features))
        y = np.empty((len(replicates), n, self.layout.outputs))
        for place, u in uniforms(seed, stream, replicates, n, self.dimension + 1):
            features[place] = self.locate(np.ascontiguousarray(u[..., :-1].mT).mT) if x is None else x[place[1]]
            y[place] = self.respond(features[place], u[..., -1])
        return Sample(features, y)


def pick(probabilities: Array, u: Array) -> Array:
    """The index that each uniform selects. One with probability 0 is never selected."""
    cumulative = np.cumsum(probabilities)
    return np.searchsorted(cumulative[:-1] / cumulative[-1], u, side="right")  # type: ignore[return-value]
