"""The points that a request asks about under `at`, and predictions there as JSON."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, NotRequired

import numpy as np
from pydantic import Field, Tag
from typing_extensions import TypedDict

from truerisk.core.definition import Definition, about, by_shape, integer
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal, listing, pointer_to, under
from truerisk.core.layout import Layout
from truerisk.core.losses import votes
from truerisk.core.populations.table import TablePopulation
from truerisk.core.rows import Row, complete_columns, recoded
from truerisk.core.setting import Setting
from truerisk.core.table import Array


class Grid(Definition):
    """Evenly spaced points across the one or two features. A finite feature gives all its values instead."""

    grid: Annotated[int, *integer(ge=2, le=1_000_000)] = Field(description="The number of points along each feature.")


At = Annotated[
    Annotated[list[Row], Field(min_length=1), Tag("<rows>")] | Annotated[Grid, Tag("<grid>")],
    by_shape(
        lambda value: "<rows>" if isinstance(value, list) else "<grid>" if "grid" in _keys(value) else None,
        'a list of feature rows, such as [{"x": 0.5}], or {"grid": 200}',
    ),
]
Prediction = float | str | None


def _keys(value: Any) -> Any:
    return value if isinstance(value, dict) else ()


def at_field() -> Any:
    return Field(None, description='Points to report on one by one: `[{"x": 0.5}]`, or `{"grid": 200}`.')


class Place(TypedDict):
    """A point under `at`."""

    point: Annotated[dict[str, float | str], about("The point's features.")]
    truth: NotRequired[
        Annotated[float | dict[str, float], about("The population's mean there, or its class probabilities.")]
    ]


class Predicted(Place):
    """A prediction at a point."""

    prediction: Annotated[Prediction, about("A number, or the likeliest class: of tied ones, the first in order.")]
    probabilities: NotRequired[Annotated[dict[str, float | None], about("Each class's predicted probability.")]]


def axes_of(setting: Setting, points: int) -> list[Array]:
    """Values that span each feature, in the population or else in the given rows."""
    if setting.population is not None:
        return [setting.population.axis(position, points) for position in range(len(setting.layout.features))]
    return [
        np.unique(column if feature.levels else np.linspace(column.min(), column.max(), points))
        for feature, column in zip(setting.layout.features, setting.sample().x[0].T, strict=True)
    ]


def mesh(axes: Sequence[Array]) -> Array:
    """`[point, feature]`, the last feature changing fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def locate(at: At | None, setting: Setting, sweep_length: int) -> Array | None:
    """The points `[point, feature]`."""
    if at is None:
        return None
    with under("/at"):
        if not isinstance(at, Grid):
            _check_count(len(at), sweep_length, setting)
            return _from_rows(at, setting.layout)
        if (count := len(setting.layout.features)) not in (1, 2):
            raise Refusal("/grid", f"a grid spans one or two features, but there are {count}; list the points instead")
        if isinstance(setting.population, TablePopulation):
            cells = np.unique(setting.population.exact_rule(Degree(), 0).x, axis=0)
            _check_count(len(cells), sweep_length, setting)
            return cells
        axes = axes_of(setting, at.grid)
        _check_count(math.prod(map(len, axes)), sweep_length, setting)
        return mesh(axes)


def _check_count(points: int, values: int, setting: Setting) -> None:
    if points * values > (limit := setting.limits.max_reported_points):
        swept = f" at each of {values:,} sweep values" if values > 1 else ""
        raise Refusal("", f"this asks about {points:,} points{swept}, and the limit is {limit:,} in all")


def _from_rows(rows: list[Row], layout: Layout) -> Array:
    columns = complete_columns(rows)
    if extra := [name for name in columns if name not in layout.positions and name not in layout.unused]:
        raise Refusal(
            pointer_to(0, extra[0]), f"{listing(extra)} is not among the features {listing(layout.positions)}"
        )
    if absent := [name for name in layout.positions if name not in columns]:
        raise Refusal("/0", f"each point needs a value for {listing(absent)}")
    x = np.empty((len(rows), len(layout.features)))
    for position, feature in enumerate(layout.features):
        column = columns[feature.name]
        known = np.isin(column.levels or (), feature.levels or ())
        first_wrong = int(known[column.values.astype(np.intp)].argmin()) if column.levels else 0
        with under(pointer_to(first_wrong, feature.name)):
            x[:, position] = recoded(column, feature.levels)
    return x


def true_means(setting: Setting, x: Array) -> Array:
    """The truth `[point, output]` at points that need one."""
    assert setting.population is not None
    try:
        return setting.population.truth(x).mean
    except Refusal as refusal:
        raise Refusal("/at", refusal.faults[0].detail) from None


def known_means(setting: Setting, x: Array) -> Array:
    """The same, with NaN wherever there is no truth."""
    if setting.population is not None:
        try:
            return setting.population.truth(x).mean
        except Refusal:
            if len(x) > 1:
                return np.concatenate([known_means(setting, half) for half in np.array_split(x, 2)])
    return np.full((len(x), setting.layout.outputs), np.nan)


def places(layout: Layout, x: Array, means: Array) -> list[Place]:
    found: list[Place] = [{"point": layout.row(point)} for point in x.tolist()]
    for place, mean in zip(found, means.tolist(), strict=True):
        if mean[0] == mean[0]:
            place["truth"] = mean[0] if layout.classes is None else dict(zip(layout.classes, mean, strict=True))
    return found


def shown(layout: Layout, predictions: Array) -> list[Any]:
    """Predictions `[point, output]` as numbers or classes."""
    return layout.show(predictions if layout.classes is None else votes(predictions))


def predicted(layout: Layout, where: Sequence[Place], predictions: Array) -> list[dict[str, Any]]:
    """A `Predicted` for each point, from `[point, output]`."""
    found = [{**place, "prediction": each} for place, each in zip(where, shown(layout, predictions), strict=True)]
    if layout.classes is not None:
        for entry, probabilities in zip(found, predictions.tolist(), strict=True):
            entry["probabilities"] = dict(zip(layout.classes, probabilities, strict=True))
    return found
