"""A chart as SVG or PNG. Every text is measured beforehand, so the figure is drawn in one pass."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.transforms import Bbox

from truerisk.reports.chart import GREY, INK, Chart, Series, joined
from truerisk.reports.lettering import shortened, width, wrapped
from truerisk.reports.marks import Plot, dots, stroke
from truerisk.reports.rounding import plain
from truerisk.reports.sheet import Sheet

# In points.
WIDTH = 640
_EDGE, _PLOT_HEIGHT, _ROW = 14, 300, 34
_ROOM = WIDTH - 2 * _EDGE
_TITLE, _LABEL, _TEXT, _NOTE = 17, 14.5, 13, 11.5
_KEY = 26
_GRID = "#E6E6E6"


@dataclass(frozen=True)
class _Entry:
    series: Series
    text: str
    left: float
    row: int


def _legend(chart: Chart) -> list[_Entry]:
    entries, left, row = [], 0.0, 0
    for series in chart.series:
        if series.name is not None:
            text = shortened(series.name, _TEXT, _ROOM / 2 - _KEY - 12)
            needed = _KEY + 5 + width(text, _TEXT)
            if left + needed > _ROOM:
                left, row = 0, row + 1
            entries.append(_Entry(series, text, _EDGE + left, row))
            left += needed + 14
    return entries


class _Page:
    """From the top: the title, the legend, the plot, the x axis and the notes."""

    def __init__(self, chart: Chart) -> None:
        self.chart, self.legend = chart, _legend(chart)
        self.title = wrapped(chart.title, _TITLE, _ROOM, 2)
        self.notes = wrapped(" ".join(chart.notes), _NOTE, _ROOM, 6)
        self.rows = [shortened(tick.label, _TEXT, 235) for tick in chart.y.ticks]
        self.beside = self._beside()
        left = _EDGE + 24 * bool(chart.y.label) + max((width(row, _TEXT) + 8 for row in self.rows), default=0)
        right = max((width(text, _TEXT) + 12 for _, text in self.beside), default=10) + 24 * bool(chart.shades)
        bottom = 10 + 15 * len(self.notes) + 4 * bool(self.notes) + 24 * bool(chart.x.label) + 24 * bool(chart.x.ticks)
        height: float = _PLOT_HEIGHT
        if chart.y.scale == "category":
            count = abs(chart.y.end - chart.y.start)
            height = min(max(_ROW * count, 130), max(420, 21 * len(self.rows))) if self.rows else max(42 * count, 80)
        self.frame = Bbox.from_extents(left, bottom, WIDTH - _EDGE - right, bottom + height)
        legend_rows = self.legend[-1].row + 1 if self.legend else 0
        self.top = math.ceil(bottom + height + 22 + 22 * len(self.title) + 20 * legend_rows)
        self.sheet = Sheet(WIDTH, self.top)
        self.plot = Plot(self.sheet, chart, self.frame)

    def _beside(self) -> list[tuple[float, str]]:
        """The texts right of the plot: a colour scale's, or the rows' values."""
        if shades := self.chart.shades:
            return list(enumerate(plain(edge, 7) for edge in [shades[0].start, *(each.end for each in shades)]))
        valued = (each for each in self.chart.series if each.texts and each.kind != "labels")
        pairs = (pair for each in valued for pair in zip(each.y, each.texts or (), strict=True))
        return [(at, shortened(text, _TEXT, 190)) for at, text in pairs]

    def drawn(self) -> Sheet:
        for number, line in enumerate(self.title):
            self.sheet.text(_EDGE, self.top - 20 - 22 * number, line, _TITLE)
        for entry in self.legend:
            self._key(entry, self.top - 22 - 22 * len(self.title) - 20 * entry.row)
        self._axes()
        for series in self.chart.series:
            self.plot.draw(series)
        self._side()
        for number, line in enumerate(reversed(self.notes)):
            self.sheet.text(_EDGE, 15 + 15 * number, line, _NOTE, colour="#555555")
        return self.sheet

    def _key(self, entry: _Entry, y: float) -> None:
        series, left = entry.series, entry.left
        if series.kind in ("area", "bars", "labels"):
            self.sheet.box(left + 6, y - 6, left + _KEY, y + 6, series.colour)
        if series.kind == "line":
            self.sheet.line([left, left + _KEY], [y, y], series.colour, **stroke(series))
        if series.kind == "points" or (series.marker and len(series.x) <= 40):
            self.sheet.line(
                [left + _KEY * (0.5 if series.kind == "line" else 0.8)], [y], series.colour, **dots(series, 1)
            )
        self.sheet.text(left + _KEY + 5, y, entry.text, _TEXT)

    def _axes(self) -> None:
        chart, sheet, (left, bottom, right, top) = self.chart, self.sheet, self.frame.extents
        across = self.plot.across([tick.at for tick in chart.x.ticks])
        up = self.plot.up([tick.at for tick in chart.y.ticks])
        grid = [([at, at], [bottom, top]) for at in across if chart.x.scale != "category"]
        grid += [([left, right], [at, at]) for at in up if chart.y.scale != "category"]
        sheet.line(joined(x for x, _ in grid), joined(y for _, y in grid), _GRID, linewidth=0.8)
        if chart.x.label or chart.x.ticks:
            frame = [([left, left, right], [top, bottom, bottom]), *(([at, at], [bottom, bottom - 4]) for at in across)]
            sheet.line(joined(x for x, _ in frame), joined(y for _, y in frame), GREY, linewidth=1)
        for at, text in zip(up, self.rows, strict=True):
            sheet.text(left - 7, at, text, _TEXT, "right")
        self._x_ticks(across.tolist())
        if chart.x.label:
            label, y = shortened(chart.x.label, _LABEL, _ROOM), bottom - 14 - 24 * bool(chart.x.ticks)
            sheet.text(_within_page((left + right) / 2, width(label, _LABEL)), y, label, _LABEL, "center")
        if chart.y.label:
            label = shortened(chart.y.label, _LABEL, top - bottom + 30)
            sheet.text(_EDGE + 6, (bottom + top) / 2, label, _LABEL, "center", upright=True)

    def _x_ticks(self, across: list[float]) -> None:
        """A name is shortened to its room. A number is whole, or is left out if it would touch its neighbour."""
        room = max(self.frame.width / max(len(across), 1) - 6, 40) if self.chart.x.scale == "category" else _ROOM
        taken = -np.inf
        for at, tick in zip(across, self.chart.x.ticks, strict=True):
            text = shortened(tick.label, _TEXT, room)
            at = _within_page(at, needed := width(text, _TEXT))
            if at - needed / 2 >= taken:
                self.sheet.text(at, self.frame.y0 - 15, text, _TEXT, "center")
                taken = at + needed / 2 + (5 if self.chart.x.scale == "category" else 10)

    def _side(self) -> None:
        frame, shades = self.frame, self.chart.shades
        step = frame.height / (len(shades) or 1)
        for number, shade in enumerate(shades):
            bottom = frame.y0 + number * step
            self.sheet.box(frame.x1 + 12, bottom, frame.x1 + 28, bottom + step, shade.colour)
        for at, text in self.beside:
            y = frame.y0 + at * step if shades else float(self.plot.up(at))
            self.sheet.text(WIDTH - _EDGE, y, text, _TEXT, "right", INK)


def _within_page(centre: float, needed: float) -> float:
    return min(max(centre, needed / 2 + 4), WIDTH - needed / 2 - 4)


def svg(chart: Chart) -> bytes:
    return _Page(chart).drawn().svg(chart.title, chart.alt)


def png(chart: Chart) -> bytes:
    return _Page(chart).drawn().png(chart.title, chart.alt)
