"""A small table in several spellings, and ways to read a file."""

import io
import math

import openpyxl
import pytest

from truerisk.core.errors import Refusal
from truerisk.datasets import UploadLimits, UploadOptions, read_table

CLEAN = "town,income,rate\nZürich,1234.5,-0.25\nBern,20500,0.5\nZürich,980.25,\nBern,7,1.125\n"
CELLS = {
    "town": ["Zürich", "Bern", "Zürich", "Bern"],
    "income": [1234.5, 20500, 980.25, 7],
    "rate": [-0.25, 0.5, None, 1.125],
}
SEMICOLONS = CLEAN.replace(",", ";")
GERMAN = SEMICOLONS.replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)
ROWS = [list(CELLS), *map(list, zip(*CELLS.values(), strict=True))]


def read(content, limits=None, **form):
    content = content.encode() if isinstance(content, str) else content
    return read_table(content, UploadOptions.from_form(form), limits or UploadLimits())


def cells(content, **form):
    return {
        column.name: [
            None if math.isnan(value) else value if column.levels is None else column.levels[int(value)]
            for value in column.values.tolist()
        ]
        for column in read(content, **form).columns
    }


def refusal(content, limits=None, **form):
    with pytest.raises(Refusal) as raised:
        read(content, limits, **form)
    return str(raised.value)


def column(*values, delimiter=";", **form):
    """How `values` are read, beside a column of labels."""
    return cells(f"g{delimiter}x\n" + "".join(f'a{delimiter}"{value}"\n' for value in values), **form)["x"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()
