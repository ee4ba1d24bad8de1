"""Figures of a run's metrics: along its sweep, along its `at` points, or side by side."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from truerisk.core.results import RANKING_METRICS
from truerisk.core.table import Array
from truerisk.reports import axes
from truerisk.reports.chart import GREEN, Axis, Chart, Offer, Series, numbers
from truerisk.reports.figures.estimates import caveats, colour_of, curve, in_rows, upright_rule
from truerisk.reports.rounding import plain
from truerisk.reports.view import RunView, headline_metric, in_a_sentence, metric_title

_FLOOR = ("irreducible_error",)
_BOUNDS = ("bayes_error_lower", "bayes_error_upper", "nearest_neighbor_limit", "bayes_error")
_RISKS = (*_FLOOR, "empirical_risk", "test_risk", "cv_risk", "population_risk", *_BOUNDS, "minimum_risk")
_BIASES = ("bias_squared", "bias_effect", "bias_squared_plus_noise")
_TERMS = (*_FLOOR, *_BIASES, "variance", "variance_effect", "test_risk", "population_risk")


def offers(run: RunView) -> Iterator[Offer]:
    risks, terms = ([name for name in names if name in run.metrics] for names in (_RISKS, _TERMS))
    decomposed = run.analysis == "bias_variance"
    if run.sweep and run.metrics:
        yield "learning_curve" if run.sweep["parameter"] == "n" else "risk_curve", partial(_risk_curve, run, risks)
    if decomposed:
        yield "decomposition", partial(_along_sweep if run.sweep else _side_by_side, run, "Bias and variance", terms)
    at = run.result.get("at")
    if decomposed and at and len(at) > 1 and "metrics" in at[0] and _is_a_number(at[0]["point"]):
        yield "decomposition_at", partial(_along_feature, run, terms)
    if len(risks) > 1 and not run.sweep:
        yield "risks", partial(_side_by_side, run, "Error rates" if run.analysis == "bayes_error" else "Risks", risks)


def summary(run: RunView) -> Chart:
    """For a run that has no other figure."""
    return _side_by_side(run, "Metrics", list(run.metrics), "Value")


def _is_a_number(point: Mapping[str, Any]) -> bool:
    return len(point) == 1 and not isinstance(next(iter(point.values())), str)


def sweep_axis(run: RunView, values: Any) -> tuple[Axis, Any]:
    """The axis for values of the swept parameter, and the function that places them on it."""
    parameter, values = run.sweep["parameter"], numbers(values)
    if parameter == "k" and run.request.get("estimator", {}).get("kind") == "knn":
        label = "1/k, log scale (more flexible →)"
        return axes.logarithmic(label, 1 / values.max(), 1 / values.min(), inverse=True), np.reciprocal
    label = "Training rows, n" if parameter == "n" else parameter.removeprefix("population.")
    label += {"more flexible": " (more flexible →)", "less flexible": " (← more flexible)", None: ""}[run.larger_is]
    return axes.of_sweep(label, values), np.positive


def risk_axis(label: str, series: Sequence[Series], leading: Sequence[Series], *, summed: bool = False) -> Axis:
    values, tops = axes.finite(*(each.y for each in series)), axes.finite(*(each.high for each in series))
    return axes.of_risks(label, axes.finite(*(each.y for each in leading)), values, tops, summed=summed)


def _risk_curve(run: RunView, names: list[str]) -> Chart:
    parameter = run.sweep["parameter"].removeprefix("population.")
    if not names:
        name = headline_metric(run.metrics) or ""
        return _along_sweep(run, f"{metric_title(name)} against {parameter}", [name], metric_title(name))
    # Where the mean has no error bar, a few samples dominate it, and the median says what is typical.
    if "median_risk" in run.metrics and any(
        point["metrics"]["population_risk"]["std_error"] is None for point in run.sweep["points"]
    ):
        names = [*names[:-1], "median_risk", names[-1]]
    return _along_sweep(run, "Learning curve" if parameter == "n" else f"Risk against {parameter}", names)


def _along_sweep(run: RunView, subject: str, names: list[str], label: str = "") -> Chart:
    points = run.sweep["points"]
    values = numbers([point["value"] for point in points])
    x, place = sweep_axis(run, values)
    series = _curves(run, names, place(values), points)
    y = risk_axis(
        label or run.loss_title,
        series,
        [each for each in series if each.metric in RANKING_METRICS],
        summed=any(name in _BIASES for name in names),
    )
    title, rules, parameter = run.captioned(subject), [], run.sweep["parameter"]
    alt = f"{title}: {_listed(series)}, for {parameter} from {plain(values.min())} to {plain(values.max())}."
    if run.sweep["best"] is not None and len(points) > 1:
        lowest = f"Lowest at {run.setting()}"
        rules.append(upright_rule(place(float(run.sweep["best"])), y, lowest))
        alt += f" The {in_a_sentence(metric_title(run.sweep['best_by']))} is {in_a_sentence(lowest)}."
    if (simplest := run.sweep.get("one_se")) not in (None, run.sweep["best"]):
        rules.append(upright_rule(place(float(simplest)), y, f"One-SE rule: {parameter} = {plain(simplest)}", GREEN))
    return Chart(title=title, alt=alt, x=x, y=y, series=[*series, *rules], notes=caveats(series, y))


def _curves(run: RunView, names: Sequence[str], x: Array, points: Sequence[Mapping[str, Any]]) -> list[Series]:
    absent = {"value": None, "std_error": None}
    return [
        curve(name, x, [point["metrics"].get(name, absent) for point in points], name=run.title_of(name))
        for name in names
    ]


def _along_feature(run: RunView, names: list[str]) -> Chart:
    points = run.result["at"]
    [feature] = points[0]["point"]
    x = numbers([point["point"][feature] for point in points])
    series = _curves(run, names, x, points)
    y = risk_axis(run.loss_title, series, series[-1:], summed=True)
    title = run.titled("Bias and variance, point by point")
    alt = f"{title}: {_listed(series)} at {len(points):,} values of {feature}."
    return Chart(title=title, alt=alt, x=axes.linear(feature, x), y=y, series=series, notes=caveats(series, y))


def _side_by_side(run: RunView, subject: str, names: list[str], label: str = "") -> Chart:
    titles, estimates = [run.title_of(name) for name in names], [run.metrics[name] for name in names]
    return in_rows(run.titled(subject), label or run.loss_title, titles, estimates, list(map(colour_of, names)))


def _listed(series: Sequence[Series]) -> str:
    return ", ".join(in_a_sentence(each.name) for each in series if each.name)
