"""What a fit says about its features: coefficients, their paths along a sweep, importance and partial effects."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from truerisk.reports import axes
from truerisk.reports.chart import BLUE, COLOURS, GREY, RED, Chart, Offer, Series, class_style, numbers
from truerisk.reports.figures.estimates import caveats, in_rows, upright_rule
from truerisk.reports.figures.pictures import described
from truerisk.reports.figures.risks import sweep_axis
from truerisk.reports.rounding import plain, with_error
from truerisk.reports.view import RunView

_MOST_ROWS = 25
_MOST_EFFECTS = 12
_JUDGED = {"population": "in the population", "held_out_rows": "on held-out rows", "training_rows": "on training rows"}


def offers(run: RunView) -> Iterator[Offer]:
    if run.result.get("coefficients"):
        if run.sweep:
            yield "coefficient_paths", partial(_paths, run)
        yield "coefficients", partial(_coefficients, run)
    for number, effect in enumerate(run.result.get("partial_effects", ())[:_MOST_EFFECTS], 1):
        yield f"partial_effect_{number}", partial(_partial_effect, run, effect)
    if run.result.get("importance"):
        yield "importance", partial(_importance, run)


def _named(point: Mapping[str, Any]) -> dict[str, Any]:
    """The coefficients by name. The intercept is on a scale of its own, so it is left out unless it is alone."""
    every = point.get("coefficients", ())
    slopes = [each for each in every if each["name"] != "intercept"] or every
    several = len(set(map(_classes, slopes))) > 1
    return {each["name"] + f" ({_classes(each)})" * several: each for each in slopes}


def _classes(coefficient: Mapping[str, Any]) -> str:
    return " vs ".join(coefficient[part] for part in ("class", "against") if part in coefficient)


def _label(run: RunView) -> str:
    """Classes that all coefficients share are named here, once."""
    classes, *others = set(map(_classes, run.result["coefficients"]))
    return f"Coefficient for {classes}" if classes and not others else "Coefficient, in the data's units"


def _largest(sizes: Any, most: int) -> list[int]:
    """The places of the largest, largest first."""
    return np.argsort(-np.nan_to_num(numbers(sizes), nan=-np.inf), kind="stable")[:most].tolist()


def _left_out(shown: int, count: int, what: str) -> list[str]:
    return [f"Of {count:,}, the {shown} {what} are shown."] * (shown < count)


def _coefficients(run: RunView) -> Chart:
    named = list(_named(run.result).items())
    tested = any(each.get("interval") for _, each in named)
    kept = sorted(
        _largest(abs(numbers([each.get("statistic" if tested else "estimate") for _, each in named])), _MOST_ROWS)
    )
    names, entries = zip(*(named[index] for index in kept), strict=True)
    rows, values = np.arange(len(kept)), numbers([each["estimate"] for each in entries])
    low, high = numbers([each.get("interval") or [None, None] for each in entries]).reshape(-1, 2).T
    texts = [
        with_error(each["estimate"], each["std_error"]) if each.get("std_error") else plain(each["estimate"])
        for each in entries
    ]
    intervals = {"low": low, "high": high} if tested else {}
    truths = numbers([(each.get("truth") or {}).get("value") for each in entries])
    known = not np.isnan(truths).all()
    series = [
        Series(
            kind="points", name="Estimate" if known else None, x=values, y=rows, texts=texts, colour=BLUE, **intervals
        )
    ]
    x = axes.of_sizes(_label(run), [values, truths], [low, high])
    y = axes.categories("", names, downwards=True)
    notes = caveats(series, x, "95% intervals") + ["Beside them: ± one standard error."] * tested
    notes += _left_out(len(kept), len(named), "with the largest statistics" if tested else "largest")
    if known:
        series.append(
            Series(kind="points", name="Limit as n grows", x=truths, y=rows + 0.22, colour=RED, marker="diamond")
        )
    title = run.titled("Coefficients")
    alt = f"{title}. {'; '.join(f'{name}: {text}' for name, text in zip(names, texts, strict=True))}."
    return Chart(title=title, alt=alt, x=x, y=y, series=[upright_rule(0, y, colour=GREY), *series], notes=notes)


def _paths(run: RunView) -> Chart:
    points = run.sweep["points"]
    values, named = numbers([point["value"] for point in points]), [_named(point) for point in points]
    x, place = sweep_axis(run, values)
    order, names = np.argsort(place(values), kind="stable"), list(dict.fromkeys(name for at in named for name in at))
    paths = [numbers([named[at].get(name, {}).get("estimate") for at in order]) for name in names]
    kept = sorted(_largest([np.fmax.reduce(abs(path)) for path in paths], len(COLOURS)))
    series = [
        Series(kind="line", name=names[at], x=place(values)[order], y=paths[at], colour=colour, marker=marker)
        for at, (colour, marker) in zip(kept, map(class_style, range(len(kept))), strict=True)
    ]
    y = axes.linear(_label(run), axes.finite([0], axes.bulk(*(each.y for each in series))))
    title, notes = run.captioned("Coefficient paths"), caveats(series, y) + _left_out(len(kept), len(names), "largest")
    return Chart(
        title=title, alt=described(title, series, "the coefficients", x.label), x=x, y=y, series=series, notes=notes
    )


def _importance(run: RunView) -> Chart:
    every = run.result["importance"]
    kept = [every[index] for index in _largest([each["increase"]["value"] for each in every], _MOST_ROWS)]
    return in_rows(
        run.titled("Importance"),
        f"Rise in risk when it is shuffled, {_JUDGED[run.result['importance_on']]}",
        [each["name"] for each in kept],
        [each["increase"] for each in kept],
        [BLUE] * len(kept),
        notes=_left_out(len(kept), len(every), "most important"),
    )


def _partial_effect(run: RunView, effect: Mapping[str, Any]) -> Chart:
    levels = any(isinstance(each, str) for each in effect["x"])
    x = (
        axes.categories(effect["name"], effect["x"])
        if levels
        else axes.linear(effect["name"], effect["x"], margin=0.02)
    )
    values, band = numbers(effect["effect"]), {}
    if effect.get("std_error"):
        band = {"low": values - 2 * numbers(effect["std_error"]), "high": values + 2 * numbers(effect["std_error"])}
    places = np.arange(len(values)) if levels else effect["x"]
    series = [Series(kind="points" if levels or len(values) < 3 else "line", x=places, y=values, colour=BLUE, **band)]
    label = f"Effect on the log-odds of {effect['class']}" if "class" in effect else "Effect on the response"
    y = axes.around(label, axes.finite([0], values), axes.finite(*band.values()), 2)
    zero = Series(kind="line", x=[x.start, x.end], y=[0, 0], colour=GREY, style="dotted")
    title, notes = run.titled(f"Partial effect of {effect['name']}"), caveats(series, y)
    span = axes.finite(values)
    alt = f"{title}: {label.lower()}" + (f", from {plain(span[0], 3)} to {plain(span[-1], 3)}." if len(span) else ".")
    return Chart(
        title=title,
        alt=alt,
        x=x,
        y=y,
        series=[zero, *series],
        notes=[*notes, "The effect is centred on the training rows."],
    )
