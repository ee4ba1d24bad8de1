"""Interpolators p + t·g, and the parabola of their risk."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from truerisk.core.evidence import Picture
from truerisk.reports import axes
from truerisk.reports.chart import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, Chart, Offer, Series, numbers
from truerisk.reports.figures.pictures import described
from truerisk.reports.rounding import plain
from truerisk.reports.view import RunView

_COLOURS = (BLUE, GREEN, PURPLE, ORANGE)


def offers(run: RunView) -> Iterator[Offer]:
    if run.analysis == "interpolation" and run.picture is not None:
        yield "interpolators", partial(_interpolators, run, run.picture)
        yield "risk_parabola", partial(_parabola, run, run.picture)


def _names(picture: Picture) -> list[str]:
    pairs = zip(picture.more["t"].tolist(), picture.more["risks"].tolist(), strict=True)
    return [f"t = {plain(t, 3)}: risk {plain(risk, 3)}" for t, risk in pairs]


def _members(picture: Picture) -> list[int]:
    """Where t = 0 is itself the minimum, it is shown once."""
    names = _names(picture)
    return [index for index, name in enumerate(names) if name not in names[:index]]


def _interpolators(run: RunView, picture: Picture) -> Chart:
    assert picture.x is not None
    grid, members, names = picture.more["grid"], picture.more["members"], _names(picture)
    series = [
        Series(kind="line", name=names[at], x=grid, y=members[at], colour=_COLOURS[at]) for at in _members(picture)
    ]
    data = axes.finite(picture.y, picture.truth)
    if picture.truth is not None:
        look = (
            {"kind": "points", "marker": "plus", "large": True, "colour": GREY} if picture.finite else {"kind": "line"}
        )
        series.append(Series(name="Truth", x=picture.axes[0], y=picture.truth, style="dashed", **look))
    series.append(Series(kind="points", name="Sample", x=picture.x[:, 0], y=picture.y))
    x = axes.linear(picture.layout.features[0].name, axes.finite(grid, picture.x), margin=0.02)
    # The members' swings are the point, until they are so large that the sample would look flat.
    y = axes.around(picture.layout.response, data, axes.finite(members), 4)
    title = run.titled("Interpolators p + t·g: each has training risk 0")
    return Chart(title=title, alt=described(title, series, y.label, x.label), x=x, y=y, series=series)


def _parabola(run: RunView, picture: Picture) -> Chart:
    t, risks, names = numbers(picture.more["t"]), numbers(picture.more["risks"]), _names(picture)
    grid, heights, notes = t, risks, ["The sample covers the whole support, so t changes nothing."]
    if run.result["unbounded"]:
        # Through the stored minimum and the member beside it, since a, b and c can lie beyond floating-point range.
        half = (t[3] - t[2]) / 2
        reach = 1.2 * np.fmax(1, abs(t[1] / half))
        steps = np.linspace(-reach, reach, 121)
        grid, heights = t[1] + half * steps, risks[1] + (risks[3] - risks[1]) * steps**2
        drawable = len(axes.finite(grid + heights)) > 0 and half > 0
        notes = [] if drawable else ["The parabola lies beyond floating-point range or precision."]
    series = [Series(kind="line", name="True risk", x=grid, y=heights, colour=RED)]
    x, y = axes.linear("t", axes.finite(grid, t)), axes.linear(run.loss_title, axes.finite([0], heights, risks))
    series.append(Series(kind="line", name="Training risk", x=[x.start, x.end], y=[0, 0], colour=INK, style="dashed"))
    series += [
        Series(kind="points", name=names[at], x=t[at], y=risks[at], colour=_COLOURS[at], large=True)
        for at in _members(picture)
    ]
    title = run.titled("The risk of the interpolators: R(t) = c − 2tb + t²a")
    return Chart(title=title, alt=described(title, series, y.label, "t"), x=x, y=y, series=series, notes=notes)
