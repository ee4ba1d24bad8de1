"""Figures, CSV and pages, made in a compute process. Runs arrive as stored text, so the API never parses them."""

from collections.abc import Sequence

from truerisk.core.comparison import compare
from truerisk.reports import pages, tables
from truerisk.reports.figures import Format, figures_of, rendered
from truerisk.reports.figures.comparison import Compared
from truerisk.reports.view import RunView
from truerisk.store.runs import FinishedText


class NoSuchFigure(LookupError):
    """Its arguments are the names of the figures that there are."""


def figure(runs: Sequence[FinishedText], name: str, format: Format) -> bytes:
    """Of one run, or of the comparison of several."""
    first, *others = parsed = [run.parsed() for run in runs]
    figures = figures_of(Compared(parsed) if others else RunView.of(first))
    if name not in figures:
        raise NoSuchFigure(*figures)
    return rendered(figures[name](), format)


def table(runs: Sequence[FinishedText], name: tables.TableName | None) -> bytes:
    first, *others = parsed = [run.parsed() for run in runs]
    return tables.comparison_csv(compare(parsed)) if others else tables.result_csv(first.result, name)


def page(runs: Sequence[FinishedText], service: pages.Service) -> bytes:
    first, *others = parsed = [run.parsed() for run in runs]
    return pages.comparison_page(parsed, service) if others else pages.run_page(first, service)
