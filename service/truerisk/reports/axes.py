"""Choosing an axis: its scale, its ends and its ticks. A few wild values are left off it, so that the rest show."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from truerisk.core.analyses.canvas import without_strays
from truerisk.core.table import Array
from truerisk.reports.chart import Axis, Tick, numbers
from truerisk.reports.rounding import plain

_MARGIN = 0.04
_MOST_CATEGORY_TICKS = 40
# Smaller values count as 0, so that every power of ten on an axis is a normal float.
_SMALLEST = 1e-290


def finite(*parts: Any) -> Array:
    """The finite values of all parts, in order."""
    values = np.concatenate([numbers(part) for part in parts if part is not None] or [np.empty(0)])
    return np.sort(values[~np.isnan(values)])


def bulk(*parts: Any) -> Array:
    """The same, less any that lie very far from the rest."""
    return without_strays(finite(*parts))


def steps(low: float, high: float, most: int, *, whole: bool = False) -> tuple[float, Array]:
    """A round step, and its multiples between the ends: at most so many."""
    rough = max((high - low) / most, float(whole))
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10, 20) if power * each >= rough)
    return step, np.arange(math.ceil(low / step), math.floor(high / step) + 1, dtype=float) * step


def linear(label: str, values: Any, *, margin: float = _MARGIN, whole: bool = False, ticks: int = 7) -> Axis:
    values = finite(values)
    low, high = (float(values[0]), float(values[-1])) if len(values) else (0.0, 1.0)
    size = max(abs(low), abs(high))
    if high - low <= max(1e-13 * size, _SMALLEST):
        half = size / 10 if size > 1e3 * _SMALLEST else 1.0
        low, high = low - half, high + half
    low, high = low - margin * (high - low), high + margin * (high - low)
    step, places = steps(low, high, ticks, whole=whole)
    power, last = math.floor(math.log10(max(abs(low), abs(high)))), math.floor(math.log10(step))
    places = places[::2] if power - last > 5 else places
    marks = [Tick(at=at, label=_tick(at, power, last)) for at in places.tolist()]
    return Axis(label=label, scale="linear", start=low, end=high, ticks=marks)


def _tick(at: float, power: int, last: int) -> str:
    """All of an axis's labels have one form, from the powers of ten of its largest digit and of its last."""
    if last >= -5 and (power < 6 or last < 3) and power < 12:
        return f"{at + 0:{',' * (power >= 4)}.{max(0, -last)}f}"
    mantissa, exponent = f"{at:.{max(power - last, 1)}e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}" if at else "0"


def logarithmic(label: str, low: float, high: float, *, with_zero: bool = False, inverse: bool = False) -> Axis:
    """With `inverse`, the ticks are at 1/k for round k."""
    zero_at = low / max(10, (high / low) ** 0.125) if with_zero else None
    first, last = math.log10(zero_at or low), math.log10(high)
    margin = _MARGIN * (last - first) or 0.3
    first, last = max(first - margin, -305), min(last + margin, 305)
    powers = steps(first, last, 7, whole=True)[1].tolist()
    if last - first < 3.3:
        multiples = (1, 2, 5) if last - first > 0.9 else (1, 1.5, 2, 3, 4, 5, 7)
        around = range(math.floor(first) - 1, math.ceil(last) + 1)
        powers = [power + math.log10(each) * (-1 if inverse else 1) for power in around for each in multiples]
    places = sorted(10.0**power for power in powers if (math.log10(low) - 0.2 if with_zero else first) <= power <= last)
    marks = [Tick(at=at, label=_inverse(at) if inverse else plain(float(f"{at:.2g}"), 3)) for at in places]
    marks = [Tick(at=0, label="0")] * with_zero + [mark for mark in marks if not (inverse and "." in mark.label)]
    return Axis(label=label, scale="log", start=10**first, end=10**last, ticks=marks, zero_at=zero_at)


def _inverse(at: float) -> str:
    k = plain(float(f"{1 / at:.2g}"))
    return k if k == "1" else f"1/{k}"


def categories(label: str, names: Sequence[str], *, downwards: bool = False) -> Axis:
    every = math.ceil(len(names) / _MOST_CATEGORY_TICKS) or 1
    marks = [Tick(at=at, label=name) for at, name in enumerate(names) if at % every == 0]
    start, end = sorted((-0.5, max(len(names), 1) - 0.5), reverse=downwards)
    return Axis(label=label, scale="category", start=start, end=end, ticks=marks)


def of_sweep(label: str, values: Array) -> Axis:
    """Logarithmic if the values are spaced more like powers than like steps."""
    positive = np.unique(values[values > _SMALLEST])
    if len(positive) >= 3 and values.min() >= 0 and positive[-1] >= 20 * positive[0]:
        low, high, middle = float(positive[0]), float(positive[-1]), np.median(positive)
        if middle - low < (high - low) / 5:
            return logarithmic(label, low, high, with_zero=bool((values <= _SMALLEST).any()))
    return linear(label, values, whole=bool((values % 1 == 0).all()), ticks=10 if abs(values).max() < 1e3 else 7)


def of_risks(label: str, leading: Any, others: Any, tops: Any = None, *, summed: bool = False) -> Axis:
    """From 0, or logarithmic where the `leading` risks span orders of magnitude. `tops` are the ends of error bands.

    Terms that are `summed` stay on a linear axis if they can, where the eye can add them.
    """
    every, lead = finite(leading, others), finite(leading)
    lead = lead if len(lead) else every
    # What is left of 0 after rounding says nothing about the scale.
    lead = lead[lead > max(_SMALLEST, min(1e-20, 1e-15 * lead.max(initial=0)))]
    if len(lead):
        # Where most risks lie near the lowest, that is the part to see.
        if (typical := lead[len(lead) // 4]) <= 10 * lead[0]:
            most = 20 * lead[0] if summed else 300 * typical
            lead = lead[lead <= most]
            every = every[abs(every) <= (1.5 * lead[-1] if summed else most)]
        if lead[-1] > 20 * lead[0]:
            low = every[every >= lead[0] / 30][0]
            return logarithmic(f"{label} (log scale)", float(low), float(every[-1]))
    tops = finite(tops)
    return linear(label, finite([0], every, tops[tops <= 1.3 * every.max(initial=0)]))


def of_sizes(label: str, values: Any, ends: Any = None) -> Axis:
    """For bars and differences: linear, through 0, and taking in the `ends` of intervals that are not far out."""
    values, ends = finite(values), finite(ends)
    sizes = np.sort(abs(values[values != 0]))
    if len(sizes) >= 3:
        values = values[abs(values) / 1e3 <= sizes[len(sizes) // 2]]
    return linear(label, finite([0], values, ends[abs(ends) / 50 <= (abs(values).max(initial=0) or np.inf)]), ticks=5)


def around(label: str, data: Array, curves: Array, more: float = 0.5) -> Axis:
    """Spans the data, and the curves up to `more` times that span on either side. Both are as from `finite`."""
    data = data if len(data) else bulk(curves)
    if not len(data) or not len(curves):
        return linear(label, data)
    reach = more * (data[-1] - data[0]) or np.inf
    return linear(label, finite(data, curves[[0, -1]].clip(data[0] - reach, data[-1] + reach)))
