"""What is stored beside a result, so that comparisons and figures never refit. It is part of the storage format."""

import base64
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from truerisk.core.estimate import Measure, folded
from truerisk.core.layout import Layout
from truerisk.core.table import Array


def _pack(array: Any) -> dict[str, Any]:
    return {"type": array.dtype.str, "shape": array.shape, "data": base64.b64encode(array.tobytes()).decode()}


def _unpack(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return np.asarray(stored)
    return np.frombuffer(base64.b64decode(stored["data"]), stored["type"]).reshape(stored["shape"])


# An array as its bytes: shorter than decimals, and infinities survive.
Packed = Annotated[Array, PlainValidator(_unpack), PlainSerializer(_pack)]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)


class Errors(_Stored):
    """An estimate's error: its groups' weighted deviations `[group, ...]`, the factor on their spread, and the rest."""

    deviations: Packed
    widening: Packed
    floor: Packed

    @classmethod
    def of(cls, measure: Measure, values: int, most_groups: int) -> "Errors":
        """For each of a stage's sweep values."""
        deviations = folded(measure.deviations, most_groups)
        deviations = np.broadcast_to(deviations.reshape(len(deviations), -1), (len(deviations), values))
        widening, floor = (np.full(values, each, dtype=float) for each in (measure.widening, measure.floor))
        return cls(deviations=deviations, widening=widening, floor=floor)

    def at(self, value: int) -> "Errors":
        return Errors(deviations=self.deviations[:, value], widening=self.widening[value], floor=self.floor[value])


class Branch(_Stored):
    """A node near the root of a tree. A row goes to the first child if it is at most `threshold`, or is not `level`."""

    rows: int
    prediction: float | str | None
    # What the node splits on; None at a leaf.
    feature: str | None = None
    threshold: float | None = None
    level: str | None = None
    # Empty at a leaf, and where the stored part of the tree ends.
    children: list["Branch"] = []


class Picture(_Stored):
    """A sample and fits to it at one sweep point, ready to draw.

    `axes` span the one or two features, and are empty where there are more. `truth` is `[*axes, output]` and `fits`
    `[fit, *axes, output]`; over two axes, class probabilities are stored as whole numbers out of 255. `x`
    `[row, feature]`, `y` and `fitted` `[row]` are some of the training rows, with a class as its index.
    """

    point: int = 0
    layout: Layout
    axes: list[Packed] = []
    # Whether the features take no values between those on the axes.
    finite: bool = False
    truth: Packed | None = None
    fits: Packed | None = None
    x: Packed | None = None
    y: Packed | None = None
    fitted: Packed | None = None
    tree: Branch | None = None
    # Arrays that only one analysis draws, by name.
    more: dict[str, Packed] = {}


class Evidence(_Stored):
    """Two runs are comparable if their `subject`s are equal, and paired if their `pairing`s are equal too."""

    # A digest of each of the population, the rows, the test rows and the loss that the run has.
    subject: dict[str, str]
    pairing: str
    # Whether the risks are those of one training sample.
    conditional: bool
    # The sweep point that `result.metrics` repeats, and the errors of those metrics.
    headline: int
    errors: dict[str, Errors]
    # The errors, `[group, sweep point]`, of the risk by which the run is ranked.
    curve: Errors | None = None
    # At the headline point first, then at a sweep's first and last.
    pictures: list[Picture] = []
