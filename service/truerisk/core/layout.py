"""What the columns of a sample mean, and samples as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from truerisk.core.table import Array

RESPONSE = "y"


class Task(StrEnum):
    """Whether the response is a number or a class."""

    REGRESSION = "regression"
    CLASSIFICATION = "classification"


@dataclass(frozen=True)
class Variable:
    """A feature. In arrays, a categorical one is the index of its level among the sorted `levels`."""

    name: str
    levels: tuple[str, ...] | None = None

    def show(self, value: float) -> float | str:
        return float(value) if self.levels is None else self.levels[int(value)]


@dataclass(frozen=True)
class Layout:
    """The features in order, and the sorted classes if the response is a class."""

    features: tuple[Variable, ...]
    classes: tuple[str, ...] | None = None
    response: str = RESPONSE
    # Columns of the given rows that the estimator does not need.
    unused: tuple[str, ...] = ()

    @property
    def task(self) -> Task:
        return Task.REGRESSION if self.classes is None else Task.CLASSIFICATION

    @property
    def outputs(self) -> int:
        """The length of a response or a prediction: 1, or one for each class."""
        return 1 if self.classes is None else len(self.classes)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {feature.name: position for position, feature in enumerate(self.features)}

    def row(self, x: Sequence[float] | Array) -> dict[str, float | str]:
        """One point as JSON, without the features that it lacks."""
        pairs = zip(self.features, x, strict=True)
        return {feature.name: feature.show(value) for feature, value in pairs if value == value}

    def where(self, x: Array, mask: Any) -> str:
        """The first point of `x` `[..., p]` at which `mask` holds, for a message."""
        point = self.row(x[np.broadcast_to(mask, x.shape[:-1])][0])
        shown = [
            f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value!r}"
            for name, value in point.items()
        ]
        return ", ".join(shown[:5]) + (", …" if len(shown) > 5 else "")

    def show(self, y: Array) -> list[float] | list[str]:
        """Responses `[row, output]` as JSON. Among classes with equal shares, the first is shown."""
        return y[:, 0].tolist() if self.classes is None else [self.classes[index] for index in y.argmax(1).tolist()]

    def encode_response(self, values: Array) -> Array:
        """Numbers or class indices `[...]` as responses `[..., output]`."""
        if self.classes is None:
            return values[..., None]
        return (values[..., None] == np.arange(self.outputs)).astype(float)


def by_columns(*shape: int) -> Array:
    """An empty `[..., row, column]` with each column in one piece: numpy is slow along a short contiguous axis."""
    return np.empty((*shape[:-2], shape[-1], shape[-2])).mT


@dataclass(frozen=True, eq=False)
class Sample:
    """Features `x` `[replicate, row, feature]` and responses `y` `[replicate, row, output]`, one-hot for classes.

    `y` has no outputs where the rows came without a response.
    """

    x: Array
    y: Array

    @property
    def n(self) -> int:
        return self.x.shape[1]

    def take(self, rows: Any) -> "Sample":
        """Rows of the first replicate: indices `[row]` give one sample, `[replicate, row]` a batch of them."""
        rows = np.atleast_2d(rows)
        return Sample(self.x[0].T.take(rows, axis=1).transpose(1, 2, 0), self.y[0].take(rows, axis=0))


@dataclass(frozen=True, eq=False)
class Truth:
    """At each point: the response's mean or class probabilities `[..., output]`, and a numeric one's variance."""

    mean: Array
    variance: Array | None = None

    def at(self, points: slice) -> "Truth":
        return Truth(self.mean[points], None if self.variance is None else self.variance[points])
