"""Drawing a chart's series inside its frame."""

from typing import Any

import numpy as np
from matplotlib.transforms import Bbox

from truerisk.core.table import Array
from truerisk.reports.chart import INK, Chart, Series, joined, tint
from truerisk.reports.lettering import shortened, width
from truerisk.reports.sheet import Sheet

LABEL_SIZE = 12

_SHAPES = {"circle": "o", "square": "s", "diamond": "D", "cross": "X", "plus": "P", "star": "*"}
# So that all shapes look equally heavy.
_ENLARGED = {"star": 1.6, "cross": 1.25, "plus": 1.25}
_DASHES = {"solid": "-", "faint": "-", "dashed": (0, (4, 2)), "dotted": (0, (1, 1.6))}
_MOST_MARKERS_ON_A_LINE = 40
# Points that are closer together than this would only hide each other at the frame's edge.
_EDGE_MARK_SPACING = 9


def stroke(series: Series) -> dict[str, Any]:
    faint = series.style == "faint"
    return {"linestyle": _DASHES[series.style], "linewidth": 1 if faint else 2.2, "alpha": 0.4 if faint else 1}


def dots(series: Series, count: int) -> dict[str, Any]:
    size = (7.5 if count <= 20 else 6 if count <= 250 else 4.8) * _ENLARGED.get(series.marker or "", 1)
    size = 12 if series.large else size
    look = {"marker": _SHAPES[series.marker or "circle"], "markersize": size, "linestyle": "none"}
    return look | {"markeredgecolor": "white", "markeredgewidth": 0.5, "alpha": 0.65 if series.style == "faint" else 1}


def _outline(x: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Around a band. Points within half a point of each other are merged, to their widest extent."""
    starts = np.flatnonzero(np.diff(np.floor(2 * x), prepend=np.inf))
    x, low, high = x[starts], np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
    return np.append(x, x[::-1]), np.append(low, high[::-1])


class Plot:
    """The part of a sheet that the axes span."""

    def __init__(self, sheet: Sheet, chart: Chart, frame: Bbox) -> None:
        self.sheet, self.chart, self.frame = sheet, chart, frame
        self._crowd = sum(len(each.x) for each in chart.series if each.kind == "points")
        self.in_rows = chart.y.scale == "category"

    def across(self, x: Any) -> Array:
        return self.frame.x0 + self.frame.width * self.chart.x.share(np.asarray(x, dtype=float))

    def up(self, y: Any) -> Array:
        return self.frame.y0 + self.frame.height * self.chart.y.share(np.asarray(y, dtype=float))

    def draw(self, series: Series) -> None:
        x, y = self.across(series.x), self.up(series.y)
        if series.kind == "area":
            self.sheet.fill(x, y, series.colour, self.frame)
        elif series.kind == "labels":
            self._labels(series, x, y)
        elif series.kind == "bars":
            zero, half = float(self.across(0)), min(11.0, 0.36 * self.frame.height / len(self.chart.y.ticks))
            corners = (
                joined([zero, end, end, zero] for end in x),
                joined(at + half * np.array([-1, -1, 1, 1]) for at in y),
            )
            self.sheet.fill(*corners, series.colour, self.frame)
            self._intervals(series, x, y, INK)
            self._edge_marks(x, y, INK)
        elif series.kind == "line":
            self._line(series, x, y)
        else:
            self._intervals(series, x, y, series.colour)
            self._points(series, x, y)

    def _line(self, series: Series, x: Array, y: Array) -> None:
        known = ~np.isnan(y)
        if series.low is not None:
            self._band(series, x)
        self.sheet.line(x, y, series.colour, self.frame, **stroke(series))
        if series.marker is not None and len(x) <= _MOST_MARKERS_ON_A_LINE:
            self._points(series, x, y)
        elif series.marker is not None:
            around = np.pad(known, 1)
            alone = known & ~around[:-2] & ~around[2:]
            self.sheet.line(x[alone], y[alone], series.colour, self.frame, **dots(series, len(x)))
            self._edge_marks(x, y, series.colour)

    def _band(self, series: Series, x: Array) -> None:
        low, high = self.up(series.low), self.up(series.high)
        known = np.flatnonzero(~np.isnan(x + low + high))
        runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
        if (high[known] - low[known] > 1).any():
            outlines = [_outline(x[run], low[run], high[run]) for run in runs]
            across, up = (joined(each) for each in zip(*outlines, strict=True))
            self.sheet.fill(across, up, series.colour, self.frame, alpha=0.2)
            alone = [run[0] for run in runs if len(run) == 1]
            self._whiskers(x[alone], x[alone], low[alone], high[alone], series.colour)

    def _intervals(self, series: Series, x: Array, y: Array, colour: str) -> None:
        if series.low is not None and self.in_rows:
            self._whiskers(self.across(series.low), self.across(series.high), y, y, colour)
        elif series.low is not None:
            self._whiskers(x, x, self.up(series.low), self.up(series.high), colour)

    def _whiskers(self, x0: Array, x1: Array, y0: Array, y1: Array, colour: str) -> None:
        if len(x0):
            ends = joined(zip(x0, x1, strict=True)), joined(zip(y0, y1, strict=True))
            self.sheet.line(*ends, colour, self.frame, linewidth=1.8)

    def _points(self, series: Series, x: Array, y: Array) -> None:
        inside, look = self._inside(x, y), dots(series, len(x) if series.kind == "line" else self._crowd)
        hollow = np.zeros_like(inside) if series.low is None else inside & np.isnan(series.low)
        self.sheet.line(x[inside & ~hollow], y[inside & ~hollow], series.colour, **look)
        if hollow.any():
            look |= {"markerfacecolor": "white", "markeredgecolor": series.colour, "markeredgewidth": 1.4}
            self.sheet.line(x[hollow], y[hollow], series.colour, **look)
        self._edge_marks(x, y, series.colour)

    def _inside(self, x: Array, y: Array) -> Any:
        frame = self.frame.padded(0.01)
        return (x >= frame.x0) & (x <= frame.x1) & (y >= frame.y0) & (y <= frame.y1)

    def _edge_marks(self, x: Array, y: Array, colour: str) -> None:
        """An arrowhead at the frame for what lies beyond it."""
        frame, beyond = self.frame, ~self._inside(x, y) & ~np.isnan(x + y)
        if not beyond.any():
            return
        places = np.column_stack([x.clip(frame.x0, frame.x1), y.clip(frame.y0, frame.y1)])
        for shape, side in (("^", y > frame.y1), ("v", y < frame.y0), (">", x > frame.x1), ("<", x < frame.x0)):
            if (chosen := places[beyond & side]).size:
                chosen = chosen[np.unique(chosen // _EDGE_MARK_SPACING, axis=0, return_index=True)[1]]
                self.sheet.line(chosen[:, 0], chosen[:, 1], colour, marker=shape, markersize=8, linestyle="none")

    def _labels(self, series: Series, x: Array, y: Array) -> None:
        """Each has the width of one unit of x, and may have several lines."""
        room = abs(float(self.across(1) - self.across(0))) - (18 if series.style == "faint" else 2)
        for across, up, text in zip(x.tolist(), y.tolist(), series.texts or (), strict=True):
            lines = [shortened(line, LABEL_SIZE, room) for line in text.split("\n")]
            reach, colour = 7.5 * len(lines), series.colour
            if series.style == "faint":
                half = max(width(line, LABEL_SIZE) for line in lines) / 2 + 5
                self.sheet.box(across - half, up - reach - 2, across + half, up + reach + 2, tint(colour, 0.2))
                colour = INK
            for number, line in enumerate(lines):
                self.sheet.text(across, up + reach - 7.5 - 15 * number, line, LABEL_SIZE, "center", colour)
