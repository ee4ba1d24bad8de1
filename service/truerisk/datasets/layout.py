"""Where the table lies in a sheet: below titles, between empty rows, above notes and totals."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from truerisk.core.errors import Refusal
from truerisk.core.table import Column
from truerisk.datasets.grid import MISSING_NUMBER, Grid, as_mask, listed, quoted
from truerisk.datasets.numbers import looks_numeric

# How many rows are searched for the header, and how many for notes below the table.
HEAD_ROWS = 60
FOOT_ROWS = 30

_REMARK = re.compile(r"#(\s|#|$)|```|(sources?|notes?)\s*:", re.IGNORECASE)
_TOTAL = re.compile(
    r"((grand|overall) )?(totals?|totale|totaal|sum|summe|gesamt|average|mean)( général)?:?", re.IGNORECASE
)
_UNIT = re.compile(r":?-+:?|\(.*\)|\[.*\]")

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """The columns' names as written, and how many rows lie above the data."""

    names: list[str]
    rows: int
    notes: list[str]


def is_remark(row: Row) -> bool:
    return bool(row and _REMARK.match(row[0]))


def find_header(head: Sequence[Row], header_row: int | None, commas_may_split: bool = False) -> Header:
    """The header among the first rows of a sheet, whose cells are trimmed.

    `commas_may_split` says that a row's extra cell could be the decimals of an unquoted number.
    """
    filled = [index for index, row in enumerate(head) if any(row)]
    if not filled:
        raise Refusal("/file", "the file holds no table: it is empty, or starts with many empty rows")
    if header_row == 0:
        return Header([f"x{column + 1}" for column in range(len(head[filled[0]]))], filled[0], [])
    if header_row is not None and header_row - 1 not in filled:
        raise Refusal("/header_row", f"row {header_row} is empty, so it cannot name the columns")
    at = _locate(head, filled) if header_row is None else header_row - 1

    names = [name.strip() for name in head[at]]
    # NumPy writes its header as a comment.
    names[0] = re.sub(r"^# (?!of\b)", "", names[0])
    notes = [f"Row {at + 1} names the columns; the text above it is left out."] if at > filled[0] else []
    below = [index for index in filled if index > at]
    rows = [head[index] for index in below]
    if _has_row_names(names, rows) and not (commas_may_split and rows[0][0].isdigit()):
        names.insert(0, "")
    if len(below) > 1 and _is_units(head[below[0]], head[below[1]]):
        at = below[0]
        notes.append(f"Row {at + 1} holds units and is left out.")
    return Header(names, at + 1, notes)


def _locate(head: Sequence[Row], filled: list[int]) -> int:
    """The fullest row of names above the first rows that hold numbers."""
    sizes = {index: sum(map(bool, head[index])) for index in filled}
    width = statistics.median_low(sizes[index] for index in filled[len(filled) // 2 :])
    full = next((index for index in filled if sizes[index] >= width and not _is_detail(head[index])), filled[0])
    # Narrower rows above a full row of words are details of the export, even if they hold numbers.
    start = 0 if any(map(looks_numeric, head[full])) else full

    def is_data(index: int) -> bool:
        row = head[index]
        return index >= start and not _is_detail(row) and 2 * sizes[index] > width and any(map(looks_numeric, row))

    following = [*filled[1:], filled[-1]]
    data = next((a for a, b in zip(filled, following, strict=True) if is_data(a) and is_data(b)), None)
    # Only numbers right below it can show that the header lies lower than the first full row.
    last = full if data is None or sum(full < index < data for index in filled) > 2 else data - 1
    above = [index for index in filled if index <= last]

    def merit(index: int) -> tuple[int, bool, bool]:
        row = head[index]
        names = {cell for cell in row if cell.lower() not in MISSING_NUMBER and not looks_numeric(cell)}
        # An unnamed first column counts as named, or a row of text below it would look fuller.
        count = len(names) + (not row[0] and index == above[0])
        stands_apart = last != full and index == above[-1] and index - 1 not in filled
        return count, not _is_detail(row), stands_apart

    best = max(above, key=merit, default=full)
    if data is None or (best < data and 2 * sizes[best] > width):
        return best
    if _names_periods(head[data], head[following[filled.index(data)]]):
        return data
    if best < data and len(head[best]) == len(head[data]) and not head[best][0]:
        return best
    raise Refusal(
        "/header_row",
        f"row {data + 1} holds numbers ({listed([cell for cell in head[data] if cell], 3)}), and no row above it "
        f"names its columns. Add a row of names, or send header_row=0 to call the columns x1, x2 and so on, or "
        f"header_row={data + 1} if these are the names. If the cells were split wrongly, send delimiter",
    )


def _is_detail(row: Row) -> bool:
    return is_remark(row) or row[0].endswith(":")


def _names_periods(row: Row, below: Row) -> bool:
    """Whether a row's numbers name columns: years, or 0, 1, 2 as pandas writes them."""
    numerals = [cell for cell in row if looks_numeric(cell)]
    if len(set(numerals)) < len(numerals):
        return False

    def are_years(cells: Row) -> bool:
        return all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells if looks_numeric(cell))

    counts_up = numerals == [str(position) for position in range(max(2, len(numerals)))]
    names_a_number = any(
        name.lower() not in MISSING_NUMBER and not looks_numeric(name) and looks_numeric(cell)
        for name, cell in zip(row, below, strict=False)
    )
    is_whole = all(cell.isdigit() for cell in numerals)
    is_measured = not all(cell.isdigit() for cell in below if looks_numeric(cell))
    return (are_years(row) and not are_years(below)) or (counts_up and is_measured) or (names_a_number and is_whole)


def _has_row_names(names: Row, rows: Sequence[Row]) -> bool:
    """R's `write.table` starts each row with its name, and leaves no cell for it in the header."""
    return (
        len(names) > 1
        and len({row[0] for row in rows}) == len(rows) > 1
        and all(len(row) == len(names) + 1 and not re.match(r"-?\d+[.,]|-", row[0]) for row in rows)
        and any(row[-1] for row in rows)
    )


def _is_units(row: Row, below: Row) -> bool:
    pairs = [(unit, cell) for unit, cell in zip(row, below, strict=False) if unit]
    if any(looks_numeric(unit) for unit, _ in pairs) or not any(looks_numeric(cell) for _, cell in pairs):
        return False
    worded = [(unit, cell) for unit, cell in pairs if not _UNIT.fullmatch(unit)]
    return (len(pairs) > 1 or not worded) and all(
        looks_numeric(c) and unit.lower() not in MISSING_NUMBER for unit, c in worded
    )


def data_rows(grid: Grid) -> Grid:
    """The grid less its empty rows and the notes below the table. Refuses a row whose cells don't match the header."""
    if all(cells.text.null_count for cells in grid.columns):
        grid = grid.keep(np.logical_or.reduce([as_mask(cells.text.is_valid()) for cells in grid.columns]))
    end = count = len(grid.row_numbers)
    for index in range(count - 1, max(0, count - FOOT_ROWS), -1):
        row = grid.row(index)
        cells = [cell for cell in row if cell]
        if is_remark(row) and not any(map(looks_numeric, row)) and (len(cells) == 1 or len(row) > 2):
            end = index
        elif len(row) == 1 or len(cells) > 1 or looks_numeric(cells[0]) or cells[0].lower() in MISSING_NUMBER:
            break
        elif grid.row_numbers[index] - grid.row_numbers[index - 1] > 1:
            end = index
    if end < count:
        note = f"The text from row {grid.row_numbers[end]} on lies below the table and is left out."
        grid = replace(grid.keep(np.arange(count) < end), notes=[*grid.notes, note])
    if end == 0:
        raise Refusal("/file", f"the file names its columns ({listed(grid.names)}) but has no rows of data")

    number = min(grid.ragged, default=None)
    if number is not None and number <= grid.row_numbers[-1]:
        raise ragged_row(number, grid.ragged[number], len(grid.names), grid.delimiter or ",")
    return grid


def ragged_row(number: int, cells: int, names: int, delimiter: str) -> Refusal:
    return Refusal(
        "/file",
        f"row {number} has {cells} cells, but the header has {names}. Give every row a cell for each column, and put "
        f"quotes around a value that contains {quoted(delimiter)}",
    )


def has_total_label(row: Row) -> bool:
    return bool(_TOTAL.fullmatch(next((cell for cell in row if cell), "")))


def summarises(row: Sequence[float], columns: Sequence[Column]) -> list[bool]:
    """For each number in `row`, whether it is its column's sum or mean, up to rounding."""
    verdicts = []
    for value, column in zip(row, columns, strict=True):
        values = column.values[~np.isnan(column.values)]
        if column.levels is None and not np.isnan(value) and len(values):
            decimals = len(np.format_float_positional(value).partition(".")[2])
            with np.errstate(all="ignore"):
                gaps = np.abs(np.array([values.sum(), values.mean()]) - value)
            verdicts.append(bool(np.any(gaps <= 0.5 * 10.0**-decimals + 1e-3 * abs(value))))
    return verdicts


def ends_in_sums(columns: Sequence[Column]) -> bool:
    """Whether every number in the last row is the sum of the several above it, whatever the row is called."""
    summed = [c.values for c in columns if c.levels is None and not c.is_row_label and not np.isnan(c.values[-1])]
    with np.errstate(all="ignore"):
        return bool(summed) and all(
            abs(np.nansum(values[:-1]) - values[-1]) < 1e-9 * abs(values[-1])
            and np.count_nonzero(values[:-1] > 0) >= (5 if len(summed) > 1 else 10)
            and (len(summed) > 1 or np.nanmin(values) >= 0)
            for values in summed
        )
