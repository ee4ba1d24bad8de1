"""Fuzz the upload reader: nothing but a table or a `Refusal` may come out.

pip install atheris && python tests/fuzz/uploads.py -max_total_time=600
"""

import io
import sys
import tempfile
import zipfile
from pathlib import Path

import atheris
import numpy as np
import openpyxl

with atheris.instrument_imports(include=["truerisk"]):
    import truerisk.datasets.reading  # noqa: F401
    from truerisk.core.errors import Refusal
    from truerisk.datasets import UploadLimits, UploadOptions, describe, pack, read_table, unpack

SHEET = "xl/worksheets/sheet1.xml"
LIMITS = UploadLimits(max_upload_cells=1_000_000)
FORMS = [
    {},
    {},
    {"types": "x:category"},
    {"types": "x:number,g:verbatim", "missing_values": "-99,refused"},
    {"header_row": "0", "decimal": "comma"},
    {"header_row": "2", "decimal": "point"},
    {"delimiter": "space"},
    {"encoding": "cp1251"},
]
TEXTS = [
    "x,y,g\n1,2.5,a\n3,?,A\n-99,4e3,b.\n",
    'sep=;\nTitle;;\n\nx;y;g\n(m);kg;\n1.234,5;12 %;"a;\nb"\n2,5-;3 %;é\nTotal;15 %;\n\nSource: here\n',
    '# note\n"x"\t"y"\n"r1"\t$1,200\t(3)\n"r2"\t$5\t−4\n',
    'g, 2019, 2020\r\n"a", "1 kg", １２\r\nb, 2 kg, 1\'000\r\n',
]

# Random bytes seldom make a table, so half of the inputs are spelt with these.
WORDS = [*",,,,;;\t\n\n\n\r\"' .-%$()?eExygaA01259é\xa0\ufeff−２", "\r\n", "1,234", "1.234", "2.5", "2019", "-99", "NA"]
WORDS += ["inf", "nan", "Total", "# ", "Source:", " kg", "sep=;\n", "1e308", "1,2\n3,4\n", "a;1,5\nb;2\n"]


def workbook_parts():
    book = openpyxl.Workbook()
    for row in (["x", "y", "g"], [1, 2.5, "a"], [True, "1,5", None], [3, 4, "=A2"]):
        book.active.append(row)
    saved = io.BytesIO()
    book.save(saved)
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


PARTS = workbook_parts()


def workbook(sheet):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:
        for name, part in (PARTS | {SHEET: sheet}).items():
            archive.writestr(name, part)
    return saved.getvalue()


def read(data):
    """The first byte picks the options, and whether the rest is a file, its words, a sheet's XML or an option."""
    choice, content = data[0] if data else 0, data[1:]
    form = FORMS[choice % len(FORMS)]
    if choice >= 240:
        form = {list(UploadOptions.model_fields)[choice % 7]: content.decode(errors="replace")}
        content = TEXTS[0].encode()
    elif choice >= 192:
        content = workbook(content)
    elif choice >= 96:
        content = "".join(WORDS[byte % len(WORDS)] for byte in content).encode()
    try:
        table = read_table(content, UploadOptions.from_form(form), LIMITS)
    except Refusal as refusal:
        str(refusal).encode()
        return
    describe(table).model_dump_json()
    assert len({column.name for column in table.columns}) == len(table.columns)
    for column, stored in zip(table.columns, unpack(pack(table)).columns, strict=True):
        assert len(column.values) == table.rows > 0
        assert not np.isinf(column.values).any()
        assert np.array_equal(column.values, stored.values, equal_nan=True)
        assert column.levels is None or list(column.levels) == sorted(set(column.levels))


if __name__ == "__main__":
    seeds = [bytes([choice]) + text.encode() for text in TEXTS for choice in range(len(FORMS))]
    seeds += [b"\0" + TEXTS[1].encode("utf-16"), b"\0" + workbook(PARTS[SHEET]), b"\xc0" + PARTS[SHEET]]
    seeds += [b'\xf5{"x": "category"}', b'\xf6{"x": [-99]}']
    seeds += [bytes([96 + choice, *map(WORDS.index, "x,y,g\n1,2,a\n5,9,A\n")]) for choice in range(len(FORMS))]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, "-timeout=20", corpus], read)
        atheris.Fuzz()
