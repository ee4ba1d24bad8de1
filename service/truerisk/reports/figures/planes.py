"""Fits over two features: a classifier's regions with the Bayes boundary, and a regression's surface."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from contourpy import contour_generator

from truerisk.core.evidence import Picture
from truerisk.core.table import Array
from truerisk.reports import axes
from truerisk.reports.chart import BLUE, INK, Axis, Chart, Offer, Series, Shade, class_style, joined, tint
from truerisk.reports.figures.pictures import by_class, described, rows_note, strays_note
from truerisk.reports.view import RunView


def offers(run: RunView, picture: Picture, suffix: str) -> Iterator[Offer]:
    if picture.layout.classes:
        yield f"decision_boundary{suffix}", partial(_boundary, run, picture)
        return
    if picture.fits is not None:
        yield f"fit{suffix}", partial(_surface, run, picture, of_truth=False)
    if picture.truth is not None and not suffix:
        yield "truth", partial(_surface, run, picture, of_truth=True)


def _axes(picture: Picture) -> list[Axis]:
    """The margin takes in the outermost rows, which lie half a cell beyond the grid."""
    return [
        axes.linear(feature.name, values, margin=0.015)
        for feature, values in zip(picture.layout.features, picture.axes, strict=True)
    ]


def _contours(picture: Picture, heights: Array) -> Any:
    """For heights `[first feature, second feature]`."""
    x, y = picture.axes
    return contour_generator(x, y, np.ma.masked_invalid(heights.T), fill_type="OuterOffset", line_type="Separate")


def _rings(contours: Any, lowest: float, highest: float) -> dict[str, Array]:
    outlines = zip(*contours.filled(lowest, highest), strict=True)
    return _coordinates([ring for points, starts in outlines for ring in np.split(points, starts[1:-1])])


def _coordinates(lines: list[Array]) -> dict[str, Array]:
    return {"x": joined(line[:, 0] for line in lines), "y": joined(line[:, 1] for line in lines)}


def _leads(picture: Picture, probabilities: Array) -> list[Any]:
    """For each class, the contours of its lead over the best of the others."""
    probabilities = probabilities.astype(float)
    rivals = (np.delete(probabilities, each, -1).max(-1, initial=-1) for each in range(probabilities.shape[-1]))
    return [_contours(picture, probabilities[..., each] - rival) for each, rival in enumerate(rivals)]


def _borders(picture: Picture, probabilities: Array) -> dict[str, Array]:
    """Each border once: that of a class with the classes after it, where no earlier class leads."""
    probabilities, lines = probabilities.astype(float), []
    winners = probabilities.argmax(-1)
    for each in range(probabilities.shape[-1] - 1):
        lead = probabilities[..., each] - probabilities[..., each + 1 :].max(-1)
        lines += _contours(picture, np.where(winners < each, np.nan, lead)).lines(-0.25)
    return _coordinates(lines)


def _boundary(run: RunView, picture: Picture) -> Chart:
    classes, fits, truth = picture.layout.classes or (), picture.fits, picture.truth
    series, lines, notes = [], [], rows_note(run, picture)
    shaded = truth if fits is None else fits[0]
    for index, lead in enumerate([] if shaded is None else _leads(picture, shaded)):
        series.append(Series(kind="area", colour=tint(class_style(index)[0], 0.17), **_rings(lead, 0, np.inf)))
    if fits is not None:
        lines.append(Series(kind="line", name="Fitted boundary", **_borders(picture, fits[0])))
    if run.analysis == "bias_variance":
        notes.append("The first of the training samples, and its fit.")
    if truth is not None:
        colour = INK if fits is None else "#882255"
        lines.append(
            Series(kind="line", name="Bayes boundary", colour=colour, style="dashed", **_borders(picture, truth))
        )
    x_axis, y_axis = _axes(picture)
    notes += strays_note(picture, x_axis, y_axis)
    if picture.x is not None and picture.y is not None:
        series += by_class(picture.x[:, 0], picture.x[:, 1], picture.y, classes)
    subject = "Decision boundary" if fits is not None else "The Bayes classifier" if lines else "The sample by class"
    title, series = run.titled(subject, picture.point), series + lines
    alt = described(title, series, y_axis.label, x_axis.label)
    return Chart(title=title, alt=alt, x=x_axis, y=y_axis, series=series, notes=notes)


def _surface(run: RunView, picture: Picture, *, of_truth: bool) -> Chart:
    fit = None if picture.fits is None else picture.fits[0, ..., 0].astype(float)
    truth = None if picture.truth is None else picture.truth[..., 0].astype(float)
    heights = truth if of_truth else fit
    assert heights is not None
    # Both surfaces get one scale, so that their colours can be compared.
    span = axes.linear("", axes.bulk(fit if truth is None else truth), margin=0)
    step, inner = axes.steps(span.start, span.end, 9)
    edges = np.unique([*inner, inner[0] - step * (inner[0] > span.start), inner[-1] + step * (inner[-1] < span.end)])
    colours = [tint(BLUE, strength) for strength in np.linspace(0.06, 0.95, len(edges) - 1)]
    shades = [
        Shade(start=start, end=end, colour=colour)
        for start, end, colour in zip(edges, edges[1:], colours, strict=False)
    ]
    contours, limits = _contours(picture, heights), [-np.inf, *edges[1:-1], np.inf]
    series = [
        Series(kind="area", colour=colour, **_rings(contours, *limits[at : at + 2]))
        for at, colour in enumerate(colours)
    ]
    if picture.x is not None and not of_truth:
        series.append(Series(kind="points", name="Sample", x=picture.x[:, 0], y=picture.x[:, 1]))
    subject = f"{'True mean' if of_truth else 'Fitted value'} of {picture.layout.response}"
    title, (x, y) = subject if of_truth else run.titled(subject, picture.point), _axes(picture)
    notes = [] if of_truth else rows_note(run, picture) + strays_note(picture, x, y)
    if (heights < edges[0]).any() or (heights > edges[-1]).any():
        notes.append("The lightest and darkest shades also stand for values beyond the scale.")
    alt = f"{title}, as shades over {x.label} and {y.label}: darker is higher."
    return Chart(title=title, alt=alt, x=x, y=y, series=series, shades=shades, notes=notes)
