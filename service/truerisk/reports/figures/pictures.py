"""What the figures of a sample share: its rows by class, a note on rows left out, and alt text."""

from collections.abc import Sequence
from typing import Any

from truerisk.core.evidence import Picture
from truerisk.reports.chart import Axis, Series, class_style
from truerisk.reports.figures.estimates import off_the_scale
from truerisk.reports.view import RunView


def by_class(x: Any, y: Any, indices: Any, names: Sequence[str | None]) -> list[Series]:
    series = []
    for index, name in enumerate(names):
        (colour, marker), rows = class_style(index), indices == index
        series.append(Series(kind="points", name=name, x=x[rows], y=y[rows], colour=colour, marker=marker))
    return series


def rows_note(run: RunView, picture: Picture, shown: int | None = None) -> list[str]:
    point = run.sweep["points"][picture.point] if run.sweep else run.result
    shown = shown or (0 if picture.y is None else len(picture.y))
    n = point.get("sample", {}).get("n", 0)
    return [f"{shown:,} of the {n:,} rows are drawn."] if 0 < shown < n else []


def strays_note(picture: Picture, *along: Axis) -> list[str]:
    """For each feature, how far its rows reach beyond its axis."""
    columns = () if picture.x is None else picture.x.T
    return [
        note for column, axis in zip(columns, along, strict=False) for note in off_the_scale(column, axis, axis.label)
    ]


def described(title: str, series: Sequence[Series], y: str, x: str) -> str:
    return f"{title}: {y} against {x}. It shows {'; '.join(each.name for each in series if each.name) or 'the rows'}."
