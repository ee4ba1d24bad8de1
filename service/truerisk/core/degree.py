"""How far a function of the features is a polynomial, which decides whether it can be integrated exactly."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from truerisk.core.layout import Layout


@dataclass(frozen=True)
class Degree:
    """Upper bounds on a function's degrees. Infinity stands for "not a polynomial".

    `each` maps the position of every feature that is used to the degree in that feature alone.
    `total` counts numeric features only: the function may depend on categories in any way.
    """

    total: float = 0
    each: dict[int, float] = field(default_factory=dict)

    @classmethod
    def linear(cls, layout: Layout, positions: Iterable[int] | None = None) -> "Degree":
        """Linear in the numeric features at `positions` (default: all), and in the indicators of the others."""
        used = range(len(layout.features)) if positions is None else positions
        each = {j: 1 if layout.features[j].levels is None else math.inf for j in used}
        return cls(int(1 in each.values()), each)

    def __or__(self, other: "Degree") -> "Degree":
        """The degree of a sum."""
        if other is self:
            return self
        highest = {j: max(degree, self.each.get(j, 0)) for j, degree in other.each.items()}
        return Degree(max(self.total, other.total), self.each | highest)

    def __mul__(self, other: "Degree") -> "Degree":
        """The degree of a product."""
        added = {j: degree + self.each.get(j, 0) for j, degree in other.each.items()}
        return Degree(self.total + other.total, self.each | added)

    def __pow__(self, exponent: float) -> "Degree":
        if exponent == 0:
            return Degree()
        return Degree(self.total and self.total * exponent, {j: degree * exponent for j, degree in self.each.items()})

    def opaque(self) -> "Degree":
        """The degree of an arbitrary function of this one."""
        return self**math.inf
