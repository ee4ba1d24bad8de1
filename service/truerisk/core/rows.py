"""Rows given as JSON objects, turned into typed columns."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator, WithJsonSchema

from truerisk.core.definition import Label, in_range, storable, whole
from truerisk.core.errors import Refusal, listing, pointer_to
from truerisk.core.layout import Task
from truerisk.core.probabilities import MOST_CLASSES
from truerisk.core.table import Array, Column


def _cell(value: Any) -> float | str | None:
    if type(value) in (float, int):
        return in_range(value)
    if isinstance(value, str):
        return storable(value)
    if value is not None:
        raise ValueError("a value in a row is a number, text, or null for missing; write true and false as 1 and 0")
    return None


Cell = Annotated[float | str | None, PlainValidator(_cell), WithJsonSchema({"type": ["number", "string", "null"]})]
Row = dict[Label, Cell]


def natural_order(name: str) -> tuple[list[tuple[str, int]], str]:
    """A sort key that puts x2 before x10."""
    return [(word, int(digits or -1)) for word, digits in re.findall(r"([^0-9]*)([0-9]*)", name)], name


def columns_of(rows: Sequence[Row]) -> dict[str, Column]:
    """Columns in the order of their names, since the order of an object's keys means nothing."""
    names = rows[0].keys()
    for index, row in enumerate(rows):
        if row.keys() != names:
            odd = min(row.keys() ^ names)
            has = "has" if odd in row else "lacks"
            raise Refusal(
                pointer_to(index, odd) if odd in row else pointer_to(index),
                f"this row {has} {listing([odd])}, unlike the first; all rows need the same keys (null is missing)",
            )
    return {name: _column(name, [row[name] for row in rows]) for name in sorted(names, key=natural_order)}


def complete_columns(rows: Sequence[Row]) -> dict[str, Column]:
    """The same, where no value may be missing."""
    columns = columns_of(rows)
    for name, column in columns.items():
        if (missing := np.isnan(column.values)).any():
            raise Refusal(pointer_to(int(missing.argmax()), name), "a value is needed here, not null")
    return columns


def _column(name: str, cells: list[Any]) -> Column:
    texts = [isinstance(cell, str) for cell in cells if cell is not None]
    if not any(texts):
        return Column(name, np.array(cells, dtype=float))
    if not all(texts):
        mostly_text = 2 * sum(texts) > len(texts)
        index = next(i for i, cell in enumerate(cells) if cell is not None and isinstance(cell, str) != mostly_text)
        raise Refusal(pointer_to(index, name), f"{listing([name])} mixes numbers and text; use one or the other")
    levels = tuple(sorted({cell for cell in cells if cell is not None}))
    codes = {level: code for code, level in enumerate(levels)}
    return Column(name, np.array([codes.get(cell) for cell in cells], dtype=float), levels)


def as_category(column: Column) -> Column:
    """Numbers as labels, in numeric order: 1.0 becomes "1"."""
    if column.levels is not None:
        return column
    distinct = np.unique(column.values[~np.isnan(column.values)])
    codes = np.where(np.isnan(column.values), np.nan, np.searchsorted(distinct, column.values))
    return Column(column.name, codes, tuple(str(whole(value)) for value in distinct.tolist()))


def as_response(column: Column, task: Task | None) -> Column:
    """A response with levels if it is a class. Without a `task`, text means classes."""
    if task is Task.REGRESSION and column.levels is not None:
        raise Refusal(
            "", f"regression needs numbers, but {column.name!r} holds text such as {listing(column.levels, 3)}"
        )
    column = as_category(column) if task is Task.CLASSIFICATION else column
    if (count := len(column.levels or ())) > MOST_CLASSES:
        raise Refusal("", f"{column.name!r} has {count:,} different values, and the limit is {MOST_CLASSES} classes")
    return column


def recoded(column: Column, levels: tuple[str, ...] | None) -> Array:
    """A column's values as numbers, or as indices into `levels`. Refuses what does not fit."""
    if levels is None:
        if column.levels is not None:
            raise Refusal("", f"{column.name!r} must be a number, but holds text such as {listing(column.levels, 3)}")
        return column.values
    column = as_category(column)
    codes = {level: code for code, level in enumerate(levels)}
    if unknown := [level for level in column.levels or () if level not in codes]:
        raise Refusal("", f"{column.name!r} holds {listing(unknown, 3)}, but can only be {listing(levels)}")
    lookup = np.array([*(codes[level] for level in column.levels or ()), np.nan])
    return lookup[np.nan_to_num(column.values, nan=-1).astype(np.intp)]
