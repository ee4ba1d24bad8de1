"""A number with its error: as served, and as arrays while it is worked out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from pydantic import Field
from scipy.special import ndtr, stdtrit
from typing_extensions import TypedDict

from truerisk.core.table import Array

Method = Literal["exact", "quadrature", "monte_carlo", "resampling"]
# From the most certain to the least. A sum takes its least certain term's.
METHODS: tuple[Method, ...] = ("exact", "quadrature", "monte_carlo", "resampling")

_MOST_WIDENING = 10

INFINITE = "Infinite, or beyond floating-point range."
UNDEFINED = "Undefined, or beyond floating-point range."
TOO_FEW = "Too few replicates or rows for an error bar."


class Estimate(TypedDict):
    """A number with its error."""

    value: Annotated[float | None, Field(description="Null if it is infinite or undefined.")]
    std_error: Annotated[
        float | None,
        Field(description="All numerical error; 0 if exact. Null if no honest error bar exists, and `note` says why."),
    ]
    method: Annotated[
        Method,
        Field(
            description="`exact`: a finite sum or an exact rule. `quadrature`: scrambled Sobol points. "
            "`monte_carlo`: an average over replicates. `resampling`: the sd of held-out losses over √n."
        ),
    ]
    note: NotRequired[Annotated[str, Field(description="What needs saying about this number.")]]


Metrics = Annotated[dict[str, Estimate], Field(description="The estimates, by name.")]


def estimate(value: float | None, std_error: float | None = 0.0, method: Method = "exact", note: str = "") -> Estimate:
    """An estimate that is valid JSON: what is not finite becomes null, with a note."""
    if value is None or value - value != 0:
        reason = note or (UNDEFINED if value is None or value != value else INFINITE)
        return {"value": None, "std_error": None, "method": method, "note": reason}
    if std_error is None or std_error - std_error != 0:
        return {"value": float(value), "std_error": None, "method": method, "note": note or TOO_FEW}
    served: Estimate = {"value": float(value), "std_error": float(std_error), "method": method}
    if note:
        served["note"] = note
    return served


def weakest(*methods: Method) -> Method:
    return max(methods, key=METHODS.index)


@cache
def small_sample_factor(groups: int) -> float:
    """Widens an error from few groups so that ±2 of it is the Student interval with a normal's ±2σ coverage."""
    return float(stdtrit(groups - 1, ndtr(2.0))) / 2


def spread(deviations: Array, method: Method) -> Array:
    """The standard error of a mean, from its groups' weighted deviations `[group, ...]`."""
    count = len(deviations)
    if count < 2:
        return np.zeros(deviations.shape[1:])
    widening = 1 if method == "resampling" else small_sample_factor(count)
    return np.hypot.reduce(deviations, axis=0) * np.sqrt(count / (count - 1)) * widening


def folded(terms: Array, most: int) -> Array:
    """`[group, ...]` with each group added to the one whose number is the same modulo `most`."""
    if len(terms) <= most:
        return terms
    sums = terms[:most].copy()
    for start in range(most, len(terms), most):
        more = terms[start : start + most]
        sums[: len(more)] += more
    return sums


@dataclass(frozen=True, eq=False)
class Measure:
    """An array of estimates, each the weighted mean of independent groups `[group, ...]`.

    Sums and differences are taken group by group, so their errors include any correlation. `floor` is error
    that the groups cannot show. `doubts` maps a note to the entries that it deprives of their error bar.
    """

    groups: Array
    method: Method = "exact"
    weights: Array | None = None
    floor: Array | float = 0.0
    doubts: Mapping[str, Any] = field(default_factory=dict)
    note: str = ""
    # A factor on the groups' spread, where that is known to fall short.
    widening: Array | float = 1.0
    # Set where the error is known better than the groups show it. They then serve only to pair two runs.
    stated_error: Array | None = None
    stated_value: Array | None = None

    @classmethod
    def known(cls, value: Any, method: Method = "exact", std_error: Array | float = 0.0, note: str = "") -> "Measure":
        """Values whose error, if they have one, was found by other means than groups."""
        return cls(np.asarray(value, dtype=float)[None], method, floor=std_error, note=note)

    @cached_property
    def shares(self) -> Array:
        weights = np.ones(len(self.groups)) if self.weights is None else self.weights
        return (weights / weights.sum()).reshape(-1, *[1] * (self.groups.ndim - 1))

    @property
    def value(self) -> Array:
        return self._mean if self.stated_value is None else self.stated_value

    @cached_property
    def _mean(self) -> Array:
        # Relative to the first group, so that groups which agree give exactly their common value.
        first = np.where(np.isfinite(self.groups[0]), self.groups[0], 0)
        return first + (self.shares * (self.groups - first)).sum(0)

    @cached_property
    def deviations(self) -> Array:
        return self.shares * (self.groups - self._mean)

    @cached_property
    def std_error(self) -> Array:
        if self.stated_error is not None:
            return self.stated_error
        return np.hypot(self.widening * spread(self.deviations, self.method), self.floor)

    def folded(self, most: int) -> "Measure":
        """The same mean from at most so many groups."""
        if len(self.groups) <= most:
            return self
        shares = folded(self.shares, most)
        return replace(self, groups=folded(self.shares * self.groups, most) / shares, weights=shares.ravel())

    def __add__(self, other: "Measure") -> "Measure":
        doubts = {
            note: self.doubts.get(note, False) | other.doubts.get(note, False)
            for note in {**self.doubts, **other.doubts}
        }
        weights = self.weights if len(self.groups) > 1 else other.weights
        floor = np.hypot(self.floor, other.floor)
        method, widening = weakest(self.method, other.method), np.maximum(self.widening, other.widening)
        return Measure(self.groups + other.groups, method, weights, floor, doubts, widening=widening)

    def __sub__(self, other: "Measure") -> "Measure":
        return self + replace(other, groups=-other.groups)

    def entry(self, index: int) -> "Measure":
        """One place on the last axis."""
        floor = np.full(self.groups.shape[1:], self.floor)[..., index]
        doubts = {note: mask[..., index] for note, mask in self.doubts.items()}
        return replace(self, groups=self.groups[..., index], floor=floor, doubts=doubts)

    def with_error_at_least(self, least: Array) -> "Measure":
        """By widening the groups' spread where they have one, so that what two runs share still cancels."""
        shown = spread(self.deviations, self.method)
        widens = shown > least / _MOST_WIDENING
        widening = np.maximum(self.widening, np.where(widens, least / shown, 1))
        return replace(self, widening=widening, floor=np.where(widens, self.floor, np.maximum(self.floor, least)))

    def moved_to(self, value: Array) -> "Measure":
        """Other values with the same errors. A sum would go by the groups again."""
        return replace(self, stated_value=value)

    def doubted(self, doubts: Mapping[str, Any]) -> "Measure":
        return replace(self, doubts={**self.doubts, **doubts})

    def estimates(self, shape: tuple[int, ...] | None = None) -> list[Estimate]:
        """The entries, broadcast to `shape` and flattened."""
        shape = self.value.shape if shape is None else shape
        values, errors = (np.full(shape, each).ravel().tolist() for each in (self.value, self.std_error))
        served = [estimate(value, error, self.method, self.note) for value, error in zip(values, errors, strict=True)]
        for note, mask in self.doubts.items():
            for index in np.flatnonzero(np.full(shape, mask)).tolist():
                if served[index]["value"] is not None:
                    served[index] = estimate(values[index], None, self.method, note)
        return served


def tabulate(measures: Mapping[str, Measure], shape: tuple[int, ...]) -> list[dict[str, Estimate]]:
    """One `metrics` object for each entry of `shape`, flattened."""
    columns = [measure.estimates(shape) for measure in measures.values()]
    return [dict(zip(measures, row, strict=True)) for row in zip(*columns, strict=True)]
