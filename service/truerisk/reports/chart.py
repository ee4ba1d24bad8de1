"""The one description of a figure. It is served as JSON, and the SVG and the PNG are drawn from it."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, WithJsonSchema

from truerisk.core.table import Array

# Okabe and Ito's colours, then some of Paul Tol's. Where colours tell classes apart, shapes do too.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY = "#1A1A1A", "#707070"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY, "#332288", "#999933", "#882255", "#44AA99", "#AA4499", GREY)

Marker = Literal["circle", "square", "diamond", "cross", "plus", "star"]
MARKERS: tuple[Marker, ...] = ("circle", "square", "diamond", "cross", "plus", "star")

# Larger values count as infinite, so that an axis's length is always finite.
_LARGEST = 1e300


def numbers(values: object) -> Array:
    """A flat array, with NaN for null and for whatever is infinite."""
    array = np.array(values, dtype=float).ravel()
    array[np.abs(array) > _LARGEST] = np.nan
    return array


Numbers = Annotated[
    Any,
    PlainValidator(numbers),
    PlainSerializer(lambda array: array.tolist()),
    WithJsonSchema({"type": "array", "items": {"type": ["number", "null"]}}),
]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="null")


class Tick(_Part):
    """A labelled place on an axis."""

    at: float = Field(description="The place.")
    label: str = Field(description="Its text.")


class Axis(_Part):
    """One direction of a chart. Values may lie beyond its ends, and are then marked at the edge."""

    label: str = Field(description="What it measures.")
    scale: Literal["linear", "log", "category"] = Field(description="Categories are at 0, 1, 2 and so on.")
    start: float = Field(description="The value at the left or at the bottom.")
    end: float = Field(description="The value at the right or at the top.")
    ticks: list[Tick] = Field(description="The labelled places.")
    zero_at: float | None = Field(None, description="Where 0 is drawn, if a log axis has a place for it.")

    def share(self, values: Array) -> Array:
        """How far along the axis each value is: 0 at its start and 1 at its end."""
        start, end = self.start, self.end
        with np.errstate(all="ignore"):
            if self.scale == "log":
                values = np.log(np.where(values <= 0, self.zero_at or 0, values))
                start, end = np.log(start), np.log(end)
            return np.clip((values - start) / (end - start), -1e3, 1e3)


class Series(_Part):
    """Points, and how to show them. A null breaks a line, and separates the rings of an area."""

    kind: Literal["line", "points", "bars", "area", "labels"] = Field(
        description="Bars run along x from 0. An area's holes wind the other way round."
    )
    name: str | None = Field(None, description="Its entry in the legend, if it has one.")
    metric: str | None = Field(None, description="The metric of the result that it shows, if it shows one.")
    x: Numbers = Field(description="Each point's place along x.")
    y: Numbers = Field(description="Each point's place along y.")
    low: Numbers | None = Field(
        None, description="Each interval's lower end: along x where y is a category, else along y. Null if it has none."
    )
    high: Numbers | None = Field(None, description="Each interval's upper end.")
    texts: list[str] | None = Field(None, description="Each point's text: a label, or a value to write beside its row.")
    colour: str = Field(INK, description="As `#RRGGBB`.")
    style: Literal["solid", "dashed", "dotted", "faint"] = Field("solid", description="Faint labels are boxed.")
    marker: Marker | None = Field(None, description="The shape at each point, if there is one.")
    large: bool = Field(False, description="Whether its points should stand out from a sample's.")


class Shade(_Part):
    """One step of a colour scale."""

    start: float = Field(description="The least value that it stands for.")
    end: float = Field(description="The greatest.")
    colour: str = Field(description="As `#RRGGBB`.")


class Chart(_Part):
    """A figure as data, for a front end that draws its own. Series are drawn in order."""

    title: str = Field(description="What it shows.")
    alt: str = Field(description="The same in a sentence or two, for those who cannot see it.")
    x: Axis = Field(description="The horizontal axis.")
    y: Axis = Field(description="The vertical axis.")
    series: list[Series] = Field(description="What is drawn.")
    shades: list[Shade] = Field([], description="What the colours of areas stand for, if they stand for numbers.")
    notes: list[str] = Field([], description="How to read it, and what is left out.")


# A figure's name, and how to make it when it is asked for.
Offer = tuple[str, Callable[[], Chart]]


def tint(colour: str, strength: float) -> str:
    """A colour mixed with white."""
    channels = (round(255 - strength * (255 - channel)) for channel in bytes.fromhex(colour[1:]))
    return "#" + bytes(channels).hex().upper()


def class_style(index: int) -> tuple[str, Marker]:
    return COLOURS[index % len(COLOURS)], MARKERS[(index + index // len(COLOURS)) % len(MARKERS)]


def joined(parts: Iterable[Any]) -> Array:
    """Several lines' coordinates as one, with a break after each."""
    return np.concatenate([np.append(part, np.nan) for part in parts] or [np.empty(0)])
