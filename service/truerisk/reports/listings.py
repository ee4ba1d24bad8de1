"""The tables of a report page, as rounded text."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from truerisk.reports.figures.comparison import Compared
from truerisk.reports.rounding import plain, supported, with_error, written
from truerisk.reports.tables import TableName, entries, tables_of
from truerisk.reports.view import RunView, metric_title

MOST_ROWS = 200
_MOST_COLUMNS = 16
_LONGEST_CELL = 300
_MOST_LISTED = 12
_CAPTIONS = {"at": "At the points asked about", "rules": "The tree's leaves", "importance": "Risk added by shuffling"}


@dataclass(frozen=True)
class Listing:
    """`table` names the CSV that has all of it."""

    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    table: TableName | None = None
    note: str = ""


def brief(value: Any) -> str:
    """Part of a request or of a result on one line, with long lists cut short."""
    if isinstance(value, dict):
        if isinstance(value.get("method"), str) and "std_error" in value:
            return written(value)
        return ", ".join(f"{key}: {_nested(each)}" for key, each in list(value.items())[: 2 * _MOST_LISTED]) + (
            ", …" * (len(value) > 2 * _MOST_LISTED)
        )
    if isinstance(value, list):
        shown = ", ".join(map(_nested, value[:_MOST_LISTED]))
        return f"{shown}, … ({len(value):,} in all)" if len(value) > _MOST_LISTED else shown
    text = value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
    return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"


def _nested(value: Any) -> str:
    return (
        f"{{{brief(value)}}}"
        if isinstance(value, dict)
        else f"[{brief(value)}]"
        if isinstance(value, list)
        else brief(value)
    )


def _cells(entry: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in entry.items():
        if key in ("predictions", "neighbors", "loadings", "std_error") or value is None:
            continue
        if key == "estimate" and entry.get("std_error") is not None:
            yield "estimate ± std. error", with_error(value, entry["std_error"])
        elif key == "interval":
            yield "95% interval", " to ".join(supported(end, entry["std_error"]) for end in value)
        elif key == "conditions":
            yield key, " and ".join(map(brief, value)) or "always"
        elif isinstance(value, dict) and not isinstance(value.get("method"), str):
            prefix = {"metrics": "", "point": "", "probabilities": "P: ", "truth": "true P: "}.get(key, f"{key}: ")
            for name, each in value.items():
                yield (
                    metric_title(name) if key == "metrics" else prefix + name + "\u200b" * (key == "point"),
                    _cell(each),
                )
        else:
            yield key.replace("_", " "), _cell(value)


def _cell(value: Any) -> str:
    return plain(value) if value is None or type(value) in (int, float) else brief(value)


def _listing(caption: str, found: Sequence[Mapping[str, Any]], table: TableName) -> Listing:
    every = -(-len(found) // MOST_ROWS)
    rows = [dict(_cells(entry)) for entry in (found[::every] if table in ("metrics", "at") else found[:MOST_ROWS])]
    headings = list(dict.fromkeys(name for row in rows for name in row))
    cuts = [f"{len(rows):,} of {len(found):,} rows"] * (len(rows) < len(found))
    cuts += [f"{_MOST_COLUMNS} of {len(headings):,} columns"] * (len(headings) > _MOST_COLUMNS)
    headings = headings[:_MOST_COLUMNS]
    note = f"Shown here: {' and '.join(cuts)}." if cuts else ""
    return Listing(caption, headings, [[row.get(name, "") for name in headings] for row in rows], table, note)


def asked(request: Mapping[str, Any]) -> dict[str, list[str]]:
    """Each field of a request as lines, without what is empty and without the default that a sweep overrides."""
    swept, found = request.get("sweep", {}).get("parameter"), {}
    for field, value in request.items():
        if isinstance(value, dict) and value:
            keys = sorted(value, key=lambda key: key not in ("description", "kind"))
            kept = (key for key in keys if value[key] != {} and (field, key) != ("estimator", swept))
            found[field] = [f"{key}: {_nested(value[key])}" for key in kept]
        elif value != {}:
            found[field] = [brief(value)]
    return found


def of_run(run: RunView) -> Iterator[Listing]:
    for table in tables_of(run.result):
        if table not in ("metrics", "labels", "partial_effects", "confusion"):
            yield _listing(_CAPTIONS.get(table, table.capitalize()), list(entries(run.result, table)), table)
    if run.sweep:
        name = run.sweep["parameter"]
        points = [{"point": {name: each["value"]}, "metrics": each["metrics"]} for each in run.sweep["points"]]
        yield _listing("The whole sweep", points, "metrics")


def of_comparison(compared: Compared) -> Iterator[Listing]:
    comparison = compared.comparison
    numbers = [f"Run {number}" for number in range(1, len(comparison.runs) + 1)]
    yield _by_metric("Metrics", numbers, [run.metrics for run in comparison.runs])
    if comparison.differences:
        headings = [f"{name} − run 1" for name in numbers[1:]]
        yield _by_metric("Differences", headings, [each.metrics for each in comparison.differences])
    if pointers := list(comparison.runs[0].inputs)[:MOST_ROWS]:
        rows = [
            [at, *("" if run.inputs[at] is None else brief(run.inputs[at]) for run in comparison.runs)]
            for at in pointers
        ]
        yield Listing("Where the requests differ", ["Field", *numbers], rows)


def _by_metric(caption: str, headings: list[str], columns: Sequence[Mapping[str, Any]]) -> Listing:
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[metric_title(name), *(written(each[name]) if name in each else "" for each in columns)] for name in names]
    return Listing(caption, ["Metric", *headings], rows)
