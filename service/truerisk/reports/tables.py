"""Results, comparisons and samples as CSV. Numbers keep all their digits."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, Literal, get_args

from truerisk.core.comparison import Comparison
from truerisk.core.errors import Refusal, listing

TableName = Literal[
    "metrics",
    "at",
    "confusion",
    "coefficients",
    "importance",
    "partial_effects",
    "rules",
    "clusters",
    "labels",
    "components",
]
Row = Mapping[str, Any]

_NEGATIVE_NUMBER = re.compile(r"-([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
# Where a spreadsheet could begin a formula: at the start, or after what it splits cells by in some locales.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@＝＋－＠])|^(?=\s+[=+\-@]|[\t\r\n])')


@lru_cache(maxsize=1024)
def _as_text(text: str) -> str:
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _FORMULA.sub("'", text)


def as_csv(rows: Sequence[Row], columns: Iterable[str] = ()) -> bytes:
    """UTF-8, with a byte-order mark if Excel needs one to read it so. By default, every column that any row has."""
    columns = list(columns or dict.fromkeys(name for row in rows for name in row))
    written = io.StringIO()
    writer = csv.writer(written)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(cell) if type(cell) is str else cell for cell in map(row.get, columns)] for row in rows)
    text = written.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _cells(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested fields as columns. An estimate becomes its value, under its own name, and its other parts."""
    for key, value in fields.items():
        name = prefix + key
        if isinstance(value, dict) and isinstance(value.get("method"), str) and "std_error" in value:
            yield name, value["value"]
            yield from ((f"{name}_{part}", value[part]) for part in ("std_error", "method", "note") if part in value)
        elif isinstance(value, dict):
            yield from _cells(value, "" if key == "metrics" else f"{name}.")
        elif key == "interval":
            yield from zip(("interval_low", "interval_high"), value or (None, None), strict=True)
        elif key in ("notes", "conditions"):
            yield name, (" " if key == "notes" else " and ").join(value)
        elif not isinstance(value, list):
            yield name, str(value).lower() if isinstance(value, bool) else value


def entries(point: Mapping[str, Any], table: TableName) -> Iterable[Row]:
    """The rows of one table in a result, or in one point of its sweep."""
    found, columns = point.get("clusters" if table == "labels" else table), point.get("columns", ())
    if not found:
        return []
    if table == "metrics":
        kept = ("metrics", "sample", "test", "interpolates", "unbounded", "replicates", "folds", "notes")
        return [{name: point[name] for name in kept if name in point}]
    if table == "confusion":
        classes, matrices = found["classes"], {name: each for name, each in found.items() if name != "classes"}
        return (
            {"true": true, "predicted": predicted} | {name: each[row][column] for name, each in matrices.items()}
            for row, true in enumerate(classes)
            for column, predicted in enumerate(classes)
        )
    if table == "labels":
        pairs = zip(found.get("rows") or count(), found["labels"] or (), strict=False)
        return ({"row": row, "cluster": label} for row, label in pairs)
    if table == "clusters":
        return (
            {"cluster": index, "size": size, "center": dict(zip(columns, center, strict=True))}
            for index, (size, center) in enumerate(zip(found["sizes"], found["centers"], strict=True))
        )
    if table == "components":
        return (
            {"component": number, **each, "loading": dict(zip(columns, each["loadings"], strict=True))}
            for number, each in enumerate(found, 1)
        )
    if table == "partial_effects":
        return (
            {**each, "x": x, "effect": each["effect"][at], "std_error": each["std_error"] and each["std_error"][at]}
            for each in found
            for at, x in enumerate(each["x"])
        )
    return found


def tables_of(result: Mapping[str, Any]) -> list[TableName]:
    """The tables that a result has. The first is the one that is served by default."""
    names: list[TableName] = [name for name in get_args(TableName) if any(True for _ in entries(result, name))]
    first = "coefficients" if "coefficients" in names and "sweep" not in result else "metrics"
    return sorted(names, key=lambda name: name != first)


def result_csv(result: Mapping[str, Any], table: TableName | None = None) -> bytes:
    """With a sweep, the rows of each of its points, after a column of its values."""
    present, sweep = tables_of(result), result.get("sweep")
    table = table or present[0]
    if table not in present:
        raise Refusal("/table", f"this result has no {table}; its tables are {listing(present)}")
    points = sweep["points"] if sweep else [result]
    rows = [(point.get("value"), dict(_cells(entry))) for point in points for entry in entries(point, table)]
    columns = list(dict.fromkeys(name for _, row in rows for name in row))
    if not sweep:
        return as_csv([row for _, row in rows], columns)
    swept = f"sweep.{sweep['parameter']}" if sweep["parameter"] in columns else sweep["parameter"]
    return as_csv([row | {swept: value} for value, row in rows], [swept, *columns])


def comparison_csv(comparison: Comparison) -> bytes:
    """A row for each run: its rank, what sets it apart, its metrics, and their differences from the baseline's."""
    rows = []
    for index, run in enumerate(comparison.runs):
        rank = comparison.ranking and comparison.ranking.index(run.id) + 1
        inputs = {at: json.dumps(each) if isinstance(each, list | dict) else each for at, each in run.inputs.items()}
        fields = {"run": run.id, "name": run.name, "rank": rank, **inputs, "metrics": run.metrics}
        if index and comparison.differences:
            difference = comparison.differences[index - 1]
            fields |= {"paired": difference.paired, "difference": difference.metrics}
        rows.append(dict(_cells(fields)))
    return as_csv(rows)
