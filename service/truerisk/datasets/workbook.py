"""xlsx: one sheet of a workbook, read by calamine."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from truerisk.core.errors import Refusal
from truerisk.datasets.grid import Cells, Grid, listed, quoted, trimmed
from truerisk.datasets.layout import HEAD_ROWS, find_header
from truerisk.datasets.options import UploadLimits, UploadOptions

ZIP, OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_BATCH_CELLS = 200_000
_CELL_COLUMN = re.compile(rb""" r=["']([A-Za-z]{2,})\d+["'][^>/]{0,99}>""")
_CELL_ROW = re.compile(rb""" r=["'][A-Za-z]+(\d{5,})["'][^>/]{0,99}>""")
_FAR_ROW = re.compile(rb""" r=["'][A-Za-z]++\d{7}""")
_UNCALCULATED = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"(?![^>]{0,99}t="str")[^>]{0,99}><f>[^<]*+</f>(?!<v>[^<])')


def read_workbook(content: bytes, options: UploadOptions, limits: UploadLimits) -> Grid:
    if content.startswith(OLE):
        raise Refusal("/file", "this is an old xls file or a workbook with a password; save it as plain xlsx or CSV")
    with _refusing_damage():
        uncalculated = _inspect(content, limits)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet, notes = _choose_sheet(book, options.sheet)
    if sheet.start is None or sheet.end is None:
        raise Refusal("/file", f"the sheet {quoted(sheet.name)} is empty")
    top, left = sheet.start

    def rows() -> Iterator[list[Any]]:
        """From the sheet's first row, and from its first column that holds anything."""
        return (row[-sheet.width :] for row in sheet.iter_rows(empty_as_none=True))

    with _refusing_damage():
        head = [[_text(cell).strip() for cell in row] for row in islice(rows(), _head_rows(top, options, limits))]
        header = find_header(head, options.header_row)
        limits.check_shape(sheet.end[0] + 1 - header.rows, sheet.width)
        columns = _columns(islice(rows(), header.rows, None), sheet.width)
    count = len(columns[0].text)
    for letters, number in uncalculated:
        row, column = number - 1 - header.rows, _column_number(letters) - 1 - left
        if 0 <= row < count and 0 <= column < sheet.width and not columns[column].text[row].is_valid:
            raise Refusal(
                "/file",
                f"cell {letters.decode()}{number} holds a formula that was never calculated; "
                "open the file in a spreadsheet program and save it again",
            )
    return Grid(header.names, columns, header.rows + 1 + np.arange(count), notes + header.notes)


def _head_rows(top: int, options: UploadOptions, limits: UploadLimits) -> int:
    return HEAD_ROWS + min(limits.max_rows, options.header_row or min(top, 1000))


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (Refusal, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # zipfile raises a dozen types, and a panic in calamine is no `Exception`.
        raise Refusal("/file", f"the workbook is damaged ({quoted(str(error))}); save it again as xlsx") from None


def _inspect(content: bytes, limits: UploadLimits) -> list[tuple[bytes, int]]:
    """Refuse a workbook too large to load. Gives the first cell of each sheet whose formula has no stored value."""
    uncalculated = []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise Refusal("/file", "this is a zip archive but not an xlsx workbook; send one CSV, TSV or xlsx file")
        size = sum(member.file_size for member in archive.infolist())
        if size > limits.max_unpacked_bytes:
            raise Refusal(
                "/file",
                f"the workbook unpacks to {size:,} bytes, and the limit is {limits.max_unpacked_bytes:,}; "
                "save the sheet as CSV",
            )
        for member in archive.infolist():
            # Reading also proves the stated size true.
            xml = archive.read(member)
            if b"sheetData" not in xml:
                continue
            # calamine allocates the whole rectangle, so two far-apart cells can ask for any amount of memory.
            # Below 26 columns or 10,000 rows, the other side's own limit is bound enough.
            columns = max(map(_column_number, set(_CELL_COLUMN.findall(xml))), default=0)
            if columns or _FAR_ROW.search(xml):
                limits.check_shape(max((int(row[:20]) - 1 for row in _CELL_ROW.findall(xml)), default=0), columns or 1)
            if b"</f>" in xml and (cell := _UNCALCULATED.search(xml)):
                uncalculated.append((cell[1], int(cell[2])))
    return uncalculated


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> tuple[CalamineSheet, list[str]]:
    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in worksheets]

    def load(name: str) -> CalamineSheet:
        return book.get_sheet_by_name(name, load_merged_cells=False)

    if wanted is not None:
        known = {str(position): name for position, name in enumerate(names, 1)} | {n.casefold(): n for n in names}
        if wanted.casefold() not in known:
            raise Refusal("/sheet", f"there is no sheet {quoted(wanted)}; the sheets are {listed(names)}")
        return load(known[wanted.casefold()]), []

    # Only the first table and the largest stay in memory.
    first = largest = None
    for name in [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible] or names:
        sheet = load(name)
        if first is None and sheet.width > 1 and sheet.height > 1:
            first = sheet
        if largest is None or sheet.width * sheet.height > largest.width * largest.height:
            largest = sheet
    if largest is None:
        raise Refusal("/file", "the workbook has no sheet of cells")
    if first is not None and first is not largest:
        raise Refusal(
            "/sheet",
            f"the workbook has a table in {quoted(first.name)} and a larger one in {quoted(largest.name)}; "
            "send sheet to say which to read",
        )
    others = [name for name in names if name != largest.name]
    return largest, [f"The sheet {quoted(largest.name)} was read, and not {listed(others)}."] if others else []


def _columns(rows: Iterator[list[Any]], width: int) -> list[Cells]:
    texts = [[pa.array([], pa.string())] for _ in range(width)]
    typed = [[np.zeros(0, bool)] for _ in range(width)]
    while batch := list(islice(rows, 1 + _BATCH_CELLS // width)):
        for position, cells in enumerate(zip(*batch, strict=True)):
            is_number = np.array([type(cell) is float for cell in cells])
            typed[position].append(is_number)
            texts[position].append(
                pa.array(cells, pa.float64()).cast(pa.string())
                if is_number.sum() + cells.count(None) == len(cells)
                else pa.array([_text(cell) or None for cell in cells], pa.string())
            )
    return [Cells(trimmed(pa.concat_arrays(t)), np.concatenate(n)) for t, n in zip(texts, typed, strict=True)]


def _text(cell: Any) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell).removesuffix(".0")
