"""Runs and comparisons as tables in a terminal."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from truerisk.cli.terminal import printable
from truerisk.client import Comparison, Estimate, Run
from truerisk.reports.rounding import with_error

# The one metric that stands for a run in a list: the first of these that it has.
_HEADLINES = ("cv_risk", "population_risk", "test_risk", "bayes_error", "minimum_risk", "r_squared", "empirical_risk")
# The columns of a sweep or of points, as far as a terminal's width allows. `--json` has the rest.
_CURVES = ("empirical_risk", *_HEADLINES[:3], "bias_squared", "bias_squared_plus_noise", "variance", "bias_effect")
_LEFT_TO_JSON = ("neighbors", "predictions", "statistic")
# Columns whose cells are copied into commands and code.
_UNBROKEN = ("run", "example", "metric")
_MOST_ROWS = 40
_MOST_ITEMS = 12


def show_run(run: Run, url: str | None) -> None:
    result = run.result
    _line(f"{run.document['name'] or run.document['analysis']} (run {run.id})", "bold")
    notes = [f"{name}: {estimate.note}" for name, estimate in run.metrics.items() if estimate.note]
    if sweep := result.get("sweep"):
        _show_sweep(sweep)
    _table(["metric", "value", "method"], ([name, _written(e), e.method] for name, e in run.metrics.items()))
    for part in ("coefficients", "importance", "components", "at"):
        _show_entries(result.get(part) or [])
    if clusters := result.get("clusters"):
        _show_entries([{"size": n, "center": at} for n, at in zip(clusters["sizes"], clusters["centers"], strict=True)])
    if columns := result.get("columns"):
        _line(f"Columns, in order: {_plain(columns)}")
    if dropped := (result.get("sample") or {}).get("dropped"):
        notes.append(f"{dropped:,} rows lack a value and were left out.")
    for note in [*notes, *result.get("notes", ())]:
        _line(note)
    if url and run.links.get("report"):
        _line(f"Report: {url}{run.links['report']}")


def _show_entries(entries: Sequence[Mapping[str, Any]]) -> None:
    """A row for each, with the fields that any of them has."""
    present = (key for entry in entries[:_MOST_ROWS] for key, value in entry.items() if value not in (None, {}, []))
    if fields := [key for key in dict.fromkeys(present) if key not in _LEFT_TO_JSON]:
        _table(fields, ([_plain(entry.get(key)) for key in fields] for entry in entries))


def _show_sweep(sweep: Mapping[str, Any]) -> None:
    points = [(point["value"], Estimate.each(point["metrics"])) for point in sweep["points"]]
    names = [name for name in _CURVES if name in points[0][1]] or list(points[0][1])[:4]
    step = math.ceil(len(points) / _MOST_ROWS)
    shown = [
        [f"{_plain(value)}{' *' * (value == sweep['best'])}", *(_written(metrics.get(name)) for name in names)]
        for index, (value, metrics) in enumerate(points)
        if index % step == 0 or index == len(points) - 1 or value == sweep["best"]
    ]
    _table([sweep["parameter"], *names], shown, len(shown))
    if len(shown) < len(points):
        _line(f"{len(shown)} of {len(points):,} values are shown; --json has them all.")
    if sweep.get("one_se") is not None:
        _line(f"The least flexible within one standard error of the best: {_plain(sweep['one_se'])}.")
    if sweep["best"] is None:
        _line(f"At the last value, {sweep['parameter']} = {_plain(points[-1][0])}:")
    else:
        _line(f"* The lowest {sweep['best_by']} is at {sweep['parameter']} = {_plain(sweep['best'])}:")


def show_examples(examples: Mapping[str, Mapping[str, Any]]) -> None:
    rows = [[name, example["description"]] for name, example in examples.items()]
    _table(["example", "description"], rows, len(rows))


def show_runs(runs: Sequence[Run]) -> None:
    def row(run: Run) -> list[str]:
        about = run.document
        metric = next((name for name in _HEADLINES if name in run.metrics), next(iter(run.metrics), None))
        title = about["name"] or " ".join(filter(None, [about["analysis"], about["estimator"]]))
        outcome = f"{metric} {_written(run.metrics[metric])}" if metric else run.status
        return [run.id, about["created_at"][:16].replace("T", " "), title, outcome]

    if runs:
        _table(["run", "created (UTC)", "name", "result"], map(row, runs), len(runs))
    else:
        _line("There are no such runs.")


def show_comparison(comparison: Comparison, runs: Sequence[Run]) -> None:
    labels = {run.id: f"#{number}" for number, run in reversed(list(enumerate(runs, 1)))}
    for run in runs:
        _line(f"{labels[run.id]} {run.id} {run.document['name'] or run.document['estimator'] or ''}")
    columns = [(labels[run.id], run.metrics) for run in runs]
    columns += [(f"{labels[run_id]} - #1", metrics) for run_id, metrics in comparison.differences.items() if metrics]
    names = list(dict.fromkeys(name for run in runs for name in run.metrics))
    rows = [[name, *(_written(metrics.get(name)) for _, metrics in columns)] for name in names]
    _table(["metric", *(label for label, _ in columns)], rows)
    if differing := comparison.document.get("differing_inputs"):
        _line(f"The requests differ in {', '.join(map(str, differing))}.")
    if not comparison.comparable:
        _line("These runs answer different questions, so they are not ranked.")
        return
    if comparison.ranking:
        _line(f"Lowest risk first: {', '.join(labels[run_id] for run_id in comparison.ranking)}.")
    _line("The differences are paired." if comparison.paired else "The differences are not paired.")
    if comparison.document.get("conditional_on_sample"):
        _line("They speak of one training sample only.")


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Gives a function that takes the completed and total blocks. Draws only on a terminal."""
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("Computing", total=None)
        yield lambda completed, total: bar.update(task, completed=completed, total=total)


def _written(estimate: Estimate | None) -> str:
    return with_error(estimate.value, estimate.std_error) if estimate else ""


def _plain(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_plain, value[:_MOST_ITEMS])) + ", ..." * (len(value) > _MOST_ITEMS)
    if isinstance(value, dict):
        if {"value", "std_error", "method"} <= value.keys():
            return with_error(value["value"], value["std_error"])
        return ", ".join(f"{key} = {_plain(item)}" for key, item in value.items())
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _console() -> Console:
    # In a pipe nothing is wrapped, so that each row is one line.
    return Console(width=None if sys.stdout.isatty() else 10_000)


def _text(text: str, style: str = "") -> Text:
    encoding = sys.stdout.encoding or "utf-8"
    text = printable(text) if encoding.lower().startswith("utf") else printable(text).replace("±", "+/-")
    return Text(text.encode(encoding, "backslashreplace").decode(encoding), style)


def _line(text: str, style: str = "") -> None:
    _console().print(_text(text, style), soft_wrap=True)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], most: int = _MOST_ROWS) -> None:
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(_text(heading), overflow="fold", no_wrap=heading in _UNBROKEN)
    for row in rows[:most]:
        table.add_row(*map(_text, row))
    _console().print(table)
    if len(rows) > most:
        _line(f"{most} of {len(rows):,} rows are shown; --json has them all.")
