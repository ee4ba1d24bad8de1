"""Estimates as series: a curve with its band, or rows with their intervals; and the notes that such a chart needs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from truerisk.core.table import Array
from truerisk.reports import axes
from truerisk.reports.chart import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    Axis,
    Chart,
    Marker,
    Series,
    numbers,
)
from truerisk.reports.rounding import plain, written
from truerisk.reports.view import metric_title

Estimates = Sequence[Mapping[str, Any]]

_NOISE = GREY, None
# A metric looks the same in every figure.
_LOOKS: dict[str, tuple[str, Marker | None]] = {
    "empirical_risk": (BLUE, "square"),
    "population_risk": (RED, "circle"),
    "cv_risk": (GREEN, "diamond"),
    "test_risk": (PURPLE, "diamond"),
    "median_risk": (PURPLE, "plus"),
    "irreducible_error": _NOISE,
    "bayes_error": (RED, "circle"),
    **dict.fromkeys(("bias_squared", "bias_effect", "bias_squared_plus_noise", "bayes_error_lower"), (SKY, "square")),
    **dict.fromkeys(("variance", "variance_effect", "reducible_error", "bayes_error_upper"), (ORANGE, "diamond")),
}


def colour_of(metric: str) -> str:
    return _LOOKS.get(metric, (BLUE,))[0]


def spans(estimates: Estimates) -> tuple[Array, Array, Array]:
    """The values, and two standard errors below and above them."""
    values, errors = (numbers([each[field] for each in estimates]) for field in ("value", "std_error"))
    return values, values - 2 * errors, values + 2 * errors


def curve(metric: str, x: Array, estimates: Estimates, **look: Any) -> Series:
    order = np.argsort(x, kind="stable")
    y, low, high = (each[order] for each in spans(estimates))
    colour, marker = _LOOKS.get(metric, (BLUE, "square"))
    usual = {"name": metric_title(metric), "colour": colour, "marker": marker, "style": "solid" if marker else "dashed"}
    kind = "line" if len(x) > 1 else "points"
    return Series(kind=kind, metric=metric, x=x[order], y=y, low=low, high=high, **(usual | look))


def upright_rule(at: float, y: Axis, name: str | None = None, colour: str = INK) -> Series:
    return Series(kind="line", name=name, x=[at, at], y=[y.start, y.end], colour=colour, style="dotted")


def off_the_scale(values: Array, axis: Axis, what: str = "values") -> list[str]:
    beyond = axes.finite(values[abs(axis.share(values) - 0.5) > 0.5 + 1e-9])
    reach = [f"up to {plain(value, 2)}" for value in beyond[-1:] if value > axis.end]
    reach += [f"down to {plain(value, 2)}" for value in beyond[:1] if value < axis.start]
    return [f"Off the scale: {what} {' and '.join(reach)}."] * bool(reach)


def caveats(series: Sequence[Series], axis: Axis, interval: str = "±2 standard errors") -> list[str]:
    """What a reader must know of the values along `axis`, which is x for rows and y otherwise."""
    notes, rows = [], any(each.texts for each in series)
    values = numbers(np.concatenate([each.x if rows else each.y for each in series] or [[]]))
    bounded = [(each.x if rows else each.y, each.low, each.high) for each in series if each.low is not None]
    if any((high > low).any() for _, low, high in bounded):
        banded = any(each.kind == "line" and each.low is not None for each in series)
        notes.append(f"{'Bands' if banded else 'Lines'}: {interval}.")
    if any((np.isnan(low) & ~np.isnan(value)).any() for value, low, _ in bounded):
        notes.append("± ?: no honest error bar." if rows else "Hollow or without a band: no honest error bar.")
    notes += off_the_scale(values, axis)
    if not rows and (missing := int(np.isnan(values).sum())):
        notes.append(f"Infinite or undefined, and not drawn: {missing:,} of {len(values):,} values.")
    return notes


def in_rows(
    title: str,
    label: str,
    names: Sequence[str],
    estimates: Estimates,
    colours: Sequence[str],
    *,
    bars: bool = True,
    notes: Sequence[str] = (),
) -> Chart:
    """A row for each estimate, with its value written beside it."""
    values, low, high = spans(estimates)
    texts = [written(each) for each in estimates]
    series = []
    for colour in dict.fromkeys(colours):
        rows = [row for row, each in enumerate(colours) if each == colour]
        shown = {"x": values[rows], "y": rows, "low": low[rows], "high": high[rows], "colour": colour}
        series.append(Series(kind="bars" if bars else "points", texts=[texts[row] for row in rows], **shown))
    x, y = axes.of_sizes(label, values, [low, high]), axes.categories("", names, downwards=True)
    listed = "; ".join(f"{name}: {text}" for name, text in zip(names[:12], texts, strict=False))
    return Chart(
        title=title,
        alt=f"{title}. {listed}{'; and more' * (len(names) > 12)}.",
        x=x,
        y=y,
        series=series if bars else [upright_rule(0, y, colour=GREY), *series],
        notes=[*caveats(series, x), *notes],
    )
