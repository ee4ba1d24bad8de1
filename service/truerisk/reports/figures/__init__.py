"""The figures of a run or of a comparison. Listing them looks only at a result's shape; each is made on demand."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from truerisk.core.study import Outcome
from truerisk.reports.chart import Chart
from truerisk.reports.figures import comparison, confusion, effects, fits, interpolation, risks, structure, tree
from truerisk.reports.view import RunView

Format = Literal["svg", "png", "json"]
Figures = dict[str, Callable[[], Chart]]


def figures_of(subject: RunView | comparison.Compared) -> Figures:
    """By name, the most telling first. There is always at least one."""
    if isinstance(subject, comparison.Compared):
        offers = list(comparison.offers(subject))
    else:
        shapes = [interpolation, tree, effects, structure, fits]
        modules = [risks, *shapes] if subject.sweep and subject.analysis != "inference" else [*shapes, risks]
        offers = [offer for module in [*modules, confusion] for offer in module.offers(subject)]
        offers = offers or [("metrics", partial(risks.summary, subject))]
    return {name: partial(_made, make) for name, make in offers}


def figure_names(outcome: Outcome) -> list[str]:
    return list(figures_of(RunView({}, outcome.result, outcome.evidence)))


def _made(make: Callable[[], Chart]) -> Chart:
    with np.errstate(all="ignore"):
        return make()


def rendered(chart: Chart, format: Format) -> bytes:
    if format == "json":
        return chart.model_dump_json().encode()
    # matplotlib takes a third of a second to load, which a process that draws nothing is spared.
    from truerisk.reports import drawing

    return drawing.svg(chart) if format == "svg" else drawing.png(chart)
