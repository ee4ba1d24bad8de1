"""Figures of several runs: their risks, and their differences from the first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from truerisk.core.comparison import Comparison, compare
from truerisk.core.study import FinishedRun
from truerisk.reports import axes
from truerisk.reports.chart import BLUE, COLOURS, GREY, Chart, Offer, Series, class_style, numbers
from truerisk.reports.figures.estimates import caveats, curve, in_rows
from truerisk.reports.figures.pictures import described
from truerisk.reports.figures.risks import risk_axis, sweep_axis
from truerisk.reports.rounding import plain
from truerisk.reports.view import RunView, headline_metric, in_a_sentence, metric_title, run_title

_UNKNOWN = {"value": None, "std_error": None}


@dataclass(frozen=True, eq=False)
class Compared:
    """Runs side by side. The first is the baseline."""

    runs: Sequence[FinishedRun]

    @cached_property
    def comparison(self) -> Comparison:
        return compare(self.runs)

    @cached_property
    def views(self) -> list[RunView]:
        # Pictures are the bulk of the evidence, and a comparison draws none.
        return [RunView.of(replace(run, evidence=run.evidence | {"pictures": []})) for run in self.runs]

    @cached_property
    def names(self) -> list[str]:
        """A run without one is called by what sets it apart."""
        return [run.name or self._difference(index) for index, run in enumerate(self.runs)]

    @cached_property
    def labels(self) -> list[str]:
        return [f"{number}. {name}" for number, name in enumerate(self.names, 1)]

    def _difference(self, index: int) -> str:
        view, inputs = self.views[index], self.comparison.runs[index].inputs
        kinds = "/estimator/kind" in inputs
        # Where the kind tells a run apart, its parameters need not.
        alike = [
            other.inputs
            for other, its in zip(self.comparison.runs, self.views, strict=True)
            if its.estimator is view.estimator
        ]
        numeric = [
            f"{pointer.rpartition('/')[2]} = {plain(value)}"
            for pointer, value in inputs.items()
            if type(value) in (int, float)
            and (not pointer.startswith("/estimator") or any(other[pointer] != value for other in alike))
        ]
        title = view.estimator.traits.title if view.estimator else run_title(view.analysis, None)
        return ", ".join([title] * (kinds or not numeric) + numeric[:2])

    @cached_property
    def metric(self) -> str | None:
        """The metric by which all are shown, if they share one."""
        shared = {name: None for name in self.views[0].metrics if all(name in view.metrics for view in self.views)}
        return self.comparison.ranked_by or headline_metric(shared)

    @property
    def unit(self) -> str:
        titles = {view.loss_title for view in self.views}
        return titles.pop() if len(titles) == 1 and self.metric not in (None, "r_squared") else "Value"


def offers(compared: Compared) -> Iterator[Offer]:
    yield "risks", partial(_risks, compared)
    differences, views = compared.comparison.differences, compared.views
    if differences and compared.metric:
        yield "differences", partial(_differences, compared, compared.metric)
    swept = {(view.sweep.get("parameter"), view.sweep.get("best_by") and view.estimator) for view in views}
    same_axis = len(swept) == 1 or {parameter for parameter, _ in swept} == {"n"}
    if views[0].sweep and compared.metric and same_axis:
        yield "risk_curve", partial(_curves, compared, compared.metric)
    if any(each.points for each in differences):
        yield "difference_curve", partial(_difference_curves, compared)


def _risks(compared: Compared) -> Chart:
    views, labels, shared = compared.views, compared.labels, compared.metric
    names = [shared or headline_metric(view.metrics) or "" for view in views]
    estimates: list[Any] = [view.metrics.get(name, _UNKNOWN) for view, name in zip(views, names, strict=True)]
    if shared is None:
        labels = [f"{label}: {name}" for label, name in zip(labels, names, strict=True)]
    notes = ["These runs measure different things, so they are not ranked."] * (not compared.comparison.comparable)
    notes += ["A sweep is shown by its best point, or else its last."] * any(view.sweep for view in views)
    title = f"{metric_title(shared)} of each run" if shared else "Each run's own metric"
    return in_rows(title, compared.unit, labels, estimates, [BLUE] * len(views), notes=notes)


def _differences(compared: Compared, metric: str) -> Chart:
    differences = compared.comparison.differences
    title = f"{'Paired d' if compared.comparison.paired else 'D'}ifference in {in_a_sentence(metric_title(metric))}"
    return in_rows(
        f"{title} from run 1: {compared.names[0]}",
        f"{compared.unit}: run minus baseline",
        compared.labels[1:],
        [each.metrics[metric] for each in differences],
        [BLUE] * len(differences),
        bars=False,
        notes=["These differences speak of one training sample only."] * compared.comparison.conditional_on_sample,
    )


def _curve(compared: Compared, index: int, metric: str, x: Any, estimates: Any) -> Series:
    colour, marker = class_style(index)
    return curve(metric, x, estimates, name=compared.labels[index], colour=colour, marker=marker, style="solid")


def _left_out(compared: Compared) -> list[str]:
    return [f"The first {len(COLOURS)} runs are drawn."] * (len(compared.runs) > len(COLOURS))


def _curves(compared: Compared, metric: str) -> Chart:
    sweeps = [view.sweep["points"] for view in compared.views[: len(COLOURS)]]
    values = [numbers([point["value"] for point in points]) for points in sweeps]
    x, place = sweep_axis(compared.views[0], axes.finite(*values))
    series = [
        _curve(compared, index, metric, place(values[index]), [p["metrics"].get(metric, _UNKNOWN) for p in points])
        for index, points in enumerate(sweeps)
    ]
    y, title = risk_axis(compared.unit, series, series), f"{metric_title(metric)} along the sweep"
    notes = [*caveats(series, y), *_left_out(compared)]
    return Chart(title=title, alt=described(title, series, y.label, x.label), x=x, y=y, series=series, notes=notes)


def _difference_curves(compared: Compared) -> Chart:
    base = compared.views[0]
    values = numbers([point["value"] for point in base.sweep["points"]])
    x, place = sweep_axis(base, values)
    metric, series = headline_metric(base.metrics) or "", []
    for index, difference in enumerate(compared.comparison.differences[: len(COLOURS) - 1], 1):
        if difference.points:
            series.append(
                _curve(compared, index, metric, place(values), [p.metrics[metric] for p in difference.points])
            )
    ends = axes.finite(*(part for each in series for part in (each.low, each.high)))
    y = axes.of_sizes("Run minus baseline", axes.bulk(*(each.y for each in series)), axes.bulk(ends))
    zero = Series(kind="line", x=[x.start, x.end], y=[0, 0], colour=GREY, style="dotted")
    title = f"Difference in {in_a_sentence(metric_title(metric))} from run 1: {compared.names[0]}"
    alt, notes = described(title, series, y.label, x.label), [*caveats(series, y), *_left_out(compared)]
    return Chart(title=title, alt=alt, x=x, y=y, series=[zero, *series], notes=notes)
