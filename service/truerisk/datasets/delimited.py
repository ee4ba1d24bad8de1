"""CSV and TSV: the first rows settle the layout, and Arrow's parser reads the rest."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from truerisk.core.errors import Refusal
from truerisk.datasets.grid import Cells, Grid, trimmed
from truerisk.datasets.layout import FOOT_ROWS, HEAD_ROWS, Header, find_header, is_remark, ragged_row
from truerisk.datasets.options import UploadLimits, UploadOptions

# Telling one legacy code page from another takes more prose than a table has, so only the commonest is a candidate.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# In order of preference: a comma is the likeliest to be part of a value.
DELIMITERS = "\t;|,"

BOM = "\ufeff".encode()
# Small enough to stay in cache. No row can be longer.
BLOCK_BYTES = 2**20

_SEPARATOR_LINE = re.compile(rb'"?sep=([\t;|, ])"?[\t;|,]*(?=[\r\n])', re.IGNORECASE)
_OTHER_FORMAT = re.compile(rb'\s*(\{\s*"|\[\s*[{\[]|<[?!]|<html|<table|%PDF)', re.IGNORECASE)


def read_delimited(content: bytes, options: UploadOptions, limits: UploadLimits) -> Grid:
    if options.sheet is not None:
        raise Refusal("/sheet", "only an xlsx file has sheets, and this is a text file")
    content = _as_utf8(content, options.encoding)
    if _OTHER_FORMAT.match(content):
        raise Refusal("/file", "this looks like JSON, HTML, XML or PDF; save the table as CSV, TSV or xlsx")
    delimiter: str | None = options.delimiter
    if stated := _SEPARATOR_LINE.match(content):
        delimiter, content = delimiter or stated[1].decode(), content[stated.end() :]
    head_rows = HEAD_ROWS + min(options.header_row or 0, limits.max_rows)
    if delimiter is None:
        agreeing = {candidate: _agreeing_rows(content, candidate) for candidate in DELIMITERS}
        delimiter = max(agreeing, key=agreeing.__getitem__) if any(agreeing.values()) else ","
    content = _without_padding(content, delimiter)

    head = list(islice(_rows(content, delimiter), head_rows))
    limits.check_shape(1, max((len(row) for row, _ in head), default=0))
    header = find_header([row for row, _ in head], options.header_row, delimiter == "," and b'"' not in content[:1000])
    body = content[head[header.rows - 1][1] :] if header.rows else content
    # Rows that end in a delimiter which the header lacks would all count as odd ones.
    usual = Counter(len(row) for row, _ in head[header.rows :] if row and not any(row[len(header.names) :]))
    width = max(len(header.names), max(usual, key=usual.__getitem__, default=0))
    grid = _read_body(body, header, width, delimiter, limits)
    if len(header.names) == 1 and options.delimiter is None:
        _refuse_unsplit_rows([row[0] for row, _ in head[max(0, header.rows - 1) :] if row])
    return grid


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    encoding = encoding or chardet.detect(content, include_encodings=ENCODINGS, max_bytes=len(content) + 1)["encoding"]
    try:
        text = content.decode(encoding or "utf-8")
        content = content if encoding in ("ascii", "utf-8") else text.encode()
        # Fixed-width exports pad with NUL, and DOS ends a file with Ctrl-Z.
        return (content.replace(b"\0", b"") if b"\0" in content else content).removeprefix(BOM).removesuffix(b"\x1a")
    except (LookupError, ValueError) as error:
        raise Refusal(
            "/file" if isinstance(error, UnicodeError) else "/encoding",
            f"the file cannot be read as text ({str(error)[:200]}). Save it as UTF-8 CSV or as xlsx, or send its "
            "encoding, such as encoding=cp1251",
        ) from None


def _rows(content: bytes, delimiter: str, strict: bool = False) -> Iterator[tuple[list[str], int]]:
    """Each row's trimmed cells, and the offset at which it ends."""
    offset = number = 0

    def lines() -> Iterator[str]:
        nonlocal offset
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
        while line := text.readline(BLOCK_BYTES):
            if len(line) == BLOCK_BYTES:
                raise csv.Error("the line is over a megabyte long")
            offset += len(line.encode())
            yield line

    try:
        for row in csv.reader(lines(), delimiter=delimiter, strict=strict):
            number += 1
            yield [cell.strip() for cell in row], offset
    except csv.Error as error:
        raise Refusal(
            "/file",
            f"row {number + 1} has a quote that is never closed, or a very long cell ({error}). "
            'Put quotes around the whole value, and write a quote inside it as ""',
        ) from None


def _agreeing_rows(content: bytes, delimiter: str) -> int:
    """How many of the first rows `delimiter` splits into the same number of cells."""
    widths: Counter[int] = Counter()
    if delimiter.encode() in content[: 2**20]:
        with suppress(Refusal):
            rows = islice(_rows(content, delimiter), HEAD_ROWS)
            widths.update(len(row) for row, _ in rows if len(row) > 1 and not is_remark(row))
    # A header above row names lacks one cell.
    return max((count + min(1, widths[width - 1]) for width, count in widths.items()), default=0)


def _without_padding(content: bytes, delimiter: str) -> bytes:
    """Without the spaces that would hide an opening quote, or that line up columns."""
    mark = delimiter.encode()
    if delimiter == " ":
        return re.sub(rb'("[^"]*+")|(?<![^\r\n ]) +| ++(?![^\r\n])', rb"\1", content)
    if mark + b' "' in content[: 2**16]:
        return re.sub(rb'((?:"[^"]*+")++)|(?<=' + re.escape(mark) + rb') ++(?=")', rb"\1", content)
    return content


def _read_body(body: bytes, header: Header, width: int, delimiter: str, limits: UploadLimits) -> Grid:
    # Line ends give a bound before any memory is spent. Those inside quotes count too.
    lines = max(body.count(b"\n"), body.count(b"\r") if b"\r" in body else 0) + (not body.endswith((b"\n", b"\r")))
    limits.check_shape(lines, width)
    table, odd = _parse(body, width, delimiter)
    count = table.num_rows + len(odd)
    limits.check_shape(count, width)
    if count < lines or (b'"' in body[-(2**16) :] and body.count(b'"') % 2):
        # A cell spans lines. If that is a stray quote's doing, Arrow has swallowed the rows that follow it.
        deque(_rows(b"\n" * header.rows + body, delimiter, strict=True), maxlen=0)

    names = header.names + [""] * (width - len(header.names))
    named = max((position + 1 for position, name in enumerate(names) if name), default=0)
    ragged: dict[int, int] = {}
    mended = []
    for number, text in odd.items():
        row = [] if is_remark([text]) else next(_rows(text.encode(), delimiter), ([""], 0))[0]
        if any(row[width:]) or (any(row) and len(row) < named):
            # Near the end it may yet turn out to be a note below the table.
            if number < count - FOOT_ROWS:
                raise ragged_row(header.rows + number, len(row), named, delimiter)
            ragged[header.rows + number] = len(row)
        mended.append((row + [""] * width)[:width])
    if odd:
        table = _spliced(table, np.array(list(odd)) - 1, mended)

    return Grid(
        names=names,
        columns=[Cells(trimmed(column.combine_chunks())) for column in table.columns],
        row_numbers=header.rows + 1 + np.arange(table.num_rows),
        notes=header.notes,
        delimiter=delimiter,
        ragged=ragged,
    )


def _parse(body: bytes, width: int, delimiter: str) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have `width` cells, and the text of the others by their number from 1."""
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number] = row.text
        return "skip"

    keys = [str(column) for column in range(width)]
    reading = pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=BLOCK_BYTES + 500 * width)
    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter, newlines_in_values=b'"' in body, ignore_empty_lines=False, invalid_row_handler=set_aside
    )
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(keys, pa.string()), check_utf8=False, null_values=[""], strings_can_be_null=True
    )
    try:
        # Arrow drops a BOM at the start, and refuses input with nothing else.
        return pyarrow.csv.read_csv(pa.BufferReader(body.removeprefix(BOM) or b"\n"), reading, parsing, as_text), odd
    except pa.ArrowInvalid:
        raise Refusal("/file", "a row is over a megabyte long, or has a quote that is never closed") from None


def _spliced(table: pa.Table, positions: np.ndarray, rows: list[list[str]]) -> pa.Table:
    """`table` with `rows` put in, so that they end up at `positions`."""
    added = pa.table(
        [pa.array([cell or None for cell in column], pa.string()) for column in zip(*rows, strict=True)],
        names=table.column_names,
    )
    order = np.insert(
        np.arange(table.num_rows), positions - np.arange(len(rows)), table.num_rows + np.arange(len(rows))
    )
    return pa.concat_tables([table, added]).take(order)


def _refuse_unsplit_rows(lines: list[str]) -> None:
    """Refuse a single column whose name and first cells each look like several."""
    if len(lines) < 2 or not any(character.isdigit() for character in lines[1]):
        return
    if all(len(line.split()) > 1 for line in lines[:3]):
        raise Refusal("/delimiter", "the cells seem to be separated by spaces; if so, send delimiter=space")
    if any(all(delimiter in line for line in lines[:3]) for delimiter in DELIMITERS):
        raise Refusal("/file", "each whole row is in quotes, so it is one cell; remove the quotes around the rows")
