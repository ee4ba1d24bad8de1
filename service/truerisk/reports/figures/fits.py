"""Fits along one feature, beside the sample and the truth; and, with many features, against the response."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from truerisk.core.evidence import Picture
from truerisk.core.table import Array
from truerisk.reports import axes
from truerisk.reports.chart import BLUE, GREEN, GREY, INK, ORANGE, RED, Axis, Chart, Offer, Series, class_style, joined
from truerisk.reports.figures.estimates import caveats
from truerisk.reports.figures.pictures import described, rows_note, strays_note
from truerisk.reports.figures.planes import offers as over_a_plane
from truerisk.reports.view import RunView

_SUPERVISED = ("risk", "bias_variance", "bayes_error", "cross_validation")


def offers(run: RunView) -> Iterator[Offer]:
    if run.analysis not in _SUPERVISED:
        return
    last = len(run.sweep.get("points", ())) - 1
    for picture in run.evidence.pictures:
        suffix = "" if picture is run.picture else "_last" if picture.point == last else "_first"
        classes = picture.layout.classes
        if len(picture.axes) == 2:
            yield from over_a_plane(run, picture, suffix)
        elif picture.axes and not (suffix and _overlaid(run)):
            yield f"fit{suffix}", partial(_probabilities if classes else _regression, run, picture)
        elif not classes and picture.fitted is not None and picture.y is not None and not suffix:
            yield "fit", partial(_against_response, run, picture)


def _overlaid(run: RunView) -> bool:
    """Whether a sweep's pictures are single curves through one sample, which can share a figure."""
    picture = run.picture
    single = picture is not None and picture.fits is not None and len(picture.fits) == 1
    return single and picture is not None and not picture.layout.classes and run.sweep.get("best_by") is not None


def _feature_axis(picture: Picture) -> Axis:
    """Spans the grid, and the rows that are not far from it."""
    feature, grid = picture.layout.features[0], picture.axes[0]
    if feature.levels is not None:
        return axes.categories(feature.name, feature.levels)
    rows = axes.finite(picture.x)
    kept = axes.finite(grid, rows[abs(rows - grid.mean()) <= np.ptp(grid)])
    return axes.linear(feature.name, kept, margin=0.03, whole=bool((kept % 1 == 0).all()))


def sample_of(picture: Picture, y: Any) -> Series:
    assert picture.x is not None
    name = "One sample" if picture.fits is not None and len(picture.fits) > 1 else "Sample"
    crowded = len(picture.x) > 15
    return Series(
        kind="points",
        name=name,
        x=picture.x[:, 0],
        y=y,
        colour=GREY if crowded else INK,
        style="faint" if crowded else "solid",
    )


def _traced(picture: Picture, values: Array, **look: Any) -> Series:
    """Curves `[curve, point]` along the picture's axis: lines, or points where there is nothing in between."""
    x, y = joined([picture.axes[0]] * len(values))[:-1], joined(values)[:-1]
    if not picture.finite:
        return Series(kind="line", x=x, y=y, **look)
    marker = "plus" if look.get("style") == "dashed" else "diamond"
    return Series(kind="points", x=x, y=y, marker=marker, large=look.get("style") != "faint", **look)


def _fits(picture: Picture, output: int, colour: str, of: str = "") -> list[Series]:
    if picture.fits is None:
        return []
    fits = picture.fits[..., output].astype(float)
    if len(fits) == 1:
        return [_traced(picture, fits, name=of or "Fit", colour=colour)]
    many = _traced(picture, fits, name=None if of else f"{len(fits)} fits", colour=colour, style="faint")
    return [many, _traced(picture, fits.mean(0)[None], name=of or "Their mean", colour=colour if of else RED)]


def _truth(picture: Picture, output: int, colour: str = INK, name: str | None = "Truth") -> list[Series]:
    if picture.truth is None:
        return []
    return [_traced(picture, picture.truth[None, :, output], name=name, colour=colour, style="dashed")]


def _regression(run: RunView, picture: Picture) -> Chart:
    fits, title = _fits(picture, 0, BLUE), run.titled(_subject(picture), picture.point)
    if _overlaid(run) and len(run.evidence.pictures) > 1:
        coloured = sorted(
            zip(run.evidence.pictures, (BLUE, ORANGE, GREEN), strict=False), key=lambda pair: pair[0].point
        )
        fits = [fit for each, colour in coloured for fit in _fits(each, 0, colour, run.setting(each.point))]
        title = run.captioned("Fits to one sample")
    rows = [] if picture.x is None or picture.y is None else [sample_of(picture, picture.y)]
    truth, x = _truth(picture, 0), _feature_axis(picture)
    data = axes.finite(*(axes.bulk(each.y) for each in [*rows, *truth]))
    y = axes.around(picture.layout.response, data, axes.finite(*(each.y for each in fits)))
    series = [*rows, *fits, *truth] if picture.finite or (fits and fits[0].style == "faint") else [*rows, *truth, *fits]
    notes = [*caveats(rows, y), *strays_note(picture, x), *rows_note(run, picture)]
    return Chart(title=title, alt=described(title, series, y.label, x.label), x=x, y=y, series=series, notes=notes)


def _probabilities(run: RunView, picture: Picture) -> Chart:
    classes = picture.layout.classes or ()
    series, label, notes = [], "Probability", rows_note(run, picture)
    if len(classes) == 2:
        label = f"Probability of {classes[1]}"
        if picture.x is not None and picture.y is not None:
            series.append(sample_of(picture, picture.y))
            notes.append(f"Rows of {classes[1]} are at 1, and rows of {classes[0]} at 0.")
        series += [*_fits(picture, 1, BLUE), *_truth(picture, 1)]
    else:
        for index, name in enumerate(classes):
            colour = class_style(index)[0]
            series += _fits(picture, index, colour, name)
            series += _truth(picture, index, colour, name if picture.fits is None else None)
        if picture.fits is not None and picture.truth is not None:
            notes.append(f"{'Plus signs' if picture.finite else 'Dashed'}: the true probabilities.")
    x = _feature_axis(picture)
    y = axes.around(label, np.array([0.0, 1.0]), axes.finite(*(each.y for each in series)))
    half = [Series(kind="line", x=[x.start, x.end], y=[0.5, 0.5], colour=GREY, style="dotted")] * (len(classes) == 2)
    title = run.titled("Class probabilities", picture.point)
    return Chart(
        title=title,
        alt=described(title, series, label, x.label),
        x=x,
        y=y,
        series=half + series,
        notes=notes + strays_note(picture, x),
    )


def _against_response(run: RunView, picture: Picture) -> Chart:
    response, title = picture.layout.response, run.titled("Observed against fitted", picture.point)
    both = axes.finite(axes.bulk(picture.y), axes.bulk(picture.fitted))
    x, y = axes.linear(f"Fitted {response}", both), axes.linear(f"Observed {response}", both)
    rows = Series(kind="points", name="Training rows", x=picture.fitted, y=picture.y, colour=BLUE, style="faint")
    exact = Series(kind="line", name="No error", x=[x.start, x.end], y=[y.start, y.end], style="dashed")
    notes = [*caveats([rows], y), *rows_note(run, picture)]
    return Chart(
        title=title, alt=described(title, [rows], y.label, x.label), x=x, y=y, series=[exact, rows], notes=notes
    )


def _subject(picture: Picture) -> str:
    return "Fits to many samples" if picture.fits is not None and len(picture.fits) > 1 else "The sample and the fit"
