"""From the bytes of a file to a table: find the cells, name the columns, and give each its type."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count
from typing import TypeVar

import numpy as np

from truerisk.core.errors import Fault, Refusal
from truerisk.core.table import Array, Column
from truerisk.datasets.categories import read_category
from truerisk.datasets.codes import suspicions
from truerisk.datasets.delimited import read_delimited
from truerisk.datasets.grid import Cells, Grid, listed, quoted, tidy
from truerisk.datasets.layout import data_rows, ends_in_sums, has_total_label, summarises
from truerisk.datasets.numbers import MARKS, Readings, is_scale, looks_numeric, read_codes, read_number, read_numbers
from truerisk.datasets.options import ColumnType, UploadLimits, UploadOptions
from truerisk.datasets.stored import UploadedTable
from truerisk.datasets.workbook import OLE, ZIP, read_workbook

T = TypeVar("T")

# What R's and pandas' row names are called once a file has been read and saved again.
_ROW_NAMES = ("", "Unnamed: 0", "rownames", "...1")
# More distinct values than this are measurements rather than codes.
_FEW = 10
_MOST_FAULTS = 10
_WAYS_OUT = "Correct it, list it in missing_values, or give the column the type category in types"


@dataclass(frozen=True, eq=False)
class _Source:
    """A column as the file has it, with what the sender said about it."""

    name: str
    cells: Cells
    is_row_names: bool
    type: ColumnType | None
    missing: set[str]


def read(content: bytes, options: UploadOptions, limits: UploadLimits) -> UploadedTable:
    if len(content) > limits.max_upload_bytes:
        raise Refusal("/file", f"the file has {len(content):,} bytes, and the limit is {limits.max_upload_bytes:,}")
    reader = read_workbook if content.startswith((ZIP, OLE)) else read_delimited
    grid = data_rows(reader(content, options, limits))
    rows = len(grid.row_numbers)

    end = rows
    while end > max(2, rows - 3) and has_total_label(grid.row(end - 1)):
        end -= 1
    if end < rows and _label_recurs(grid, end):
        end = rows
    table, mark = _typed(grid.keep(np.arange(rows) < end), options, limits)
    if end == rows and ends_in_sums(table.columns):
        end -= 1
        table, mark = _typed(grid.keep(np.arange(rows) < end), options, limits)
    if end == rows:
        return table

    kept = [position for position, _ in _kept(grid.keep(np.arange(rows) < end))]
    totals = grid.row(end)
    number = grid.row_numbers[end]
    if not any(
        any(summarises([read_number(totals[position], m) for position in kept], table.columns)) for m in {mark, "."}
    ):
        raise Refusal(
            "/file",
            f"row {number} starts with {quoted(next(filter(None, totals)))}, but its numbers are not the sums or means "
            "of the rows above. Remove it if it is a summary, or move it up if it is data",
        )
    return replace(table, notes=(*table.notes, f"Row {number} sums up the rows above and is left out."))


def _label_recurs(grid: Grid, row: int) -> bool:
    """Whether a word such as "total" is one of its column's usual labels, as in statistics by sex."""
    text = next(cells.text for cells in grid.columns if cells.text[row].is_valid)
    return text.slice(0, row).index(text[row]).as_py() >= 0


def _kept(grid: Grid) -> list[tuple[int, str]]:
    """The position and the name of each column that has a name or a value."""
    named = enumerate(map(tidy, grid.names))
    return [(at, name) for at, name in named if name or grid.columns[at].text.null_count < len(grid.row_numbers)]


def _sources(grid: Grid, options: UploadOptions) -> tuple[list[_Source], list[str]]:
    kept = _kept(grid)
    written = {name for _, name in kept}
    names: dict[str, int] = {}
    suffixes: dict[str, count[int]] = {}
    notes = []
    for position, name in kept:
        stem = unique = name or (f"column_{position + 1}" if names else "row")
        while unique in names or (unique != name and unique in written):
            unique = f"{stem}_{next(suffixes.setdefault(stem, count(2)))}"
        if unique != name and names:
            why = f"repeats the name {quoted(name)}" if name else "has no name"
            notes.append(f"Column {position + 1} {why}, and is called {quoted(unique)}.")
        names[unique] = position

    types = _by_column(options.types, list(names), "/types")
    missing = options.missing_values
    missing = (
        _by_column(missing, list(names), "/missing_values")
        if isinstance(missing, dict)
        else dict.fromkeys(names, missing)
    )
    sources = [
        _Source(
            name,
            grid.columns[position],
            is_row_names=position == kept[0][0] and kept[0][1] in _ROW_NAMES,
            type=types.get(name),
            missing={tidy(word).lower() for word in missing.get(name, [])},
        )
        for name, position in names.items()
    ]
    return sources, notes


def _by_column(given: Mapping[str, T], names: list[str], pointer: str) -> dict[str, T]:
    known = {name.casefold(): name for name in names} | {name: name for name in names}
    found = {}
    for asked, value in given.items():
        name = known.get(tidy(asked)) or known.get(tidy(asked).casefold())
        if name is None:
            raise Refusal(pointer, f"there is no column {quoted(asked)}; the columns are {listed(names, 30)}")
        found[name] = value
    return found


def _typed(grid: Grid, options: UploadOptions, limits: UploadLimits) -> tuple[UploadedTable, str]:
    """The table, and the decimal mark that the file mostly uses."""
    sources, notes = _sources(grid, options)
    marks = MARKS if options.decimal is None else (options.decimal,)
    readings = [
        read_numbers(source.cells, source.missing, marks) if source.type in (None, "number") else None
        for source in sources
    ]
    shown = {mark for reading in readings if reading and len(reading.values) == 1 for mark in reading.values}
    columns = []
    faults: list[Fault] = []
    for source, reading in zip(sources, readings, strict=True):
        try:
            if reading is not None and _is_numeric(source, reading, grid):
                values = _numbers(source, reading, shown, grid)
                is_empty = bool(np.isnan(values).all())
                column = Column(source.name, values, None, is_empty)
                notes += [f"Column {quoted(source.name)} has no values."] if is_empty else []
                notes += [_unit_note(source.name, reading.unit)] if reading.unit else []
                if source.type is None and not source.is_row_names:
                    notes += suspicions(source.name, source.cells.text, values)
            else:
                verbatim = source.type == "verbatim"
                column, more = read_category(source.name, source.cells.text, source.missing, verbatim, limits)
                notes += more
            columns.append(replace(column, is_row_label=True) if source.is_row_names else column)
        except Refusal as refusal:
            faults += refusal.faults
            if len(faults) >= _MOST_FAULTS:
                break
    if faults:
        raise Refusal(faults[0].pointer, faults[0].detail, *faults[1:])
    mark = "," if shown == {","} or (not shown and grid.delimiter == ";") else "."
    return UploadedTable(tuple(columns), (*grid.notes, *notes)), mark


def _unit_note(name: str, unit: str) -> str:
    return f"In {quoted(name)}, " + ("12% is read as 0.12." if unit == "%" else f"the unit {quoted(unit)} is left out.")


def _is_numeric(source: _Source, reading: Readings, grid: Grid) -> bool:
    """Whether a column holds numbers rather than labels. Refuses one that mostly does, but has words as well."""
    text = source.cells.text
    if source.type is None and not is_scale(reading.unit) and len(text.unique()) <= _FEW:
        return False
    if reading.strays is None:
        return True
    strays = int(reading.strays.sum())
    if source.type is None and (source.is_row_names or not reading.numerals):
        words = text.filter(reading.strays).slice(0, 100).unique().to_pylist()
        # Cells such as "<0.5", or those with the decimal mark that the sender ruled out, are not labels either.
        if source.is_row_names or len(words) <= _FEW or not all(map(_is_amount, words)):
            return False
    elif source.type is None and reading.numerals < strays:
        labels = len(text.filter(reading.strays).unique())
        if len(text.unique()) - labels <= max(_FEW, labels):
            return False
    words = text.filter(reading.strays).slice(0, 1000).unique().to_pylist()
    others = f" ({strays:,} cells are like it: {listed(words, 5)})" if strays > 1 else ""
    raise Refusal(
        "/file",
        f"row {grid.row_numbers[reading.strays.argmax()]}, column {quoted(source.name)}: {quoted(words[0])} is not a "
        f"number{others}, but {reading.numerals:,} other cells are. {_WAYS_OUT}",
    )


def _is_amount(cell: str) -> bool:
    """Numeric, and not a date, a telephone number or a version."""
    return looks_numeric(cell) and cell.count(".") < 2 and cell.count(",") < 2 and " " not in cell


def _numbers(source: _Source, reading: Readings, shown: set[str], grid: Grid) -> Array:
    mark = _decimal_mark(source, reading, shown, grid) if reading.is_ambiguous else next(iter(reading.values))
    values = reading.values[mark]
    # -99 also stands for -99.0.
    if len(codes := read_codes(source.missing, mark)):
        values = np.where(np.isin(values, codes), np.nan, values)
    if (infinite := np.isinf(values)).any():
        raise Refusal("/file", f"{_cell(source, grid, int(infinite.argmax()))} is too large. {_WAYS_OUT}")
    return values


def _decimal_mark(source: _Source, reading: Readings, shown: set[str], grid: Grid) -> str:
    """The mark of a column whose cells all look like 1,234 or 1.234: that of the other columns, else the usual one."""
    if len(shown) == 1:
        return next(iter(shown))
    point, comma = reading.values["."], reading.values[","]
    row = int((np.abs(point - comma) > 0).argmax())
    has_comma = "," in (source.cells.text[row].as_py() or "")
    if not shown and grid.delimiter == ";" and has_comma:
        return ","
    if not shown and (grid.delimiter == "," or (grid.delimiter != ";" and not has_comma)):
        return "."
    raise Refusal(
        "/decimal",
        f"{_cell(source, grid, row)} can mean {point[row]:g} or {comma[row]:g}; send decimal=point or decimal=comma",
    )


def _cell(source: _Source, grid: Grid, row: int) -> str:
    return f"row {grid.row_numbers[row]}, column {quoted(source.name)}: {quoted(source.cells.text[row].as_py() or '')}"
