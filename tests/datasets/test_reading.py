import csv
import datetime
import io
import math
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.datasets.files import (
    BODY,
    CELLS,
    CLEAN,
    GERMAN,
    HEADER,
    ROWS,
    SEMICOLONS,
    cells,
    column,
    read,
    refusal,
    workbook,
)
from truerisk.datasets import UploadLimits, describe, pack, unpack

SAVED_FORMS = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-le"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234").replace("20500", "20.500"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234").replace("20500", "20\u202f500").encode(),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("20500", '"20,500"'),
    "thousands apostrophes": CLEAN.replace("1234", "1’234").replace("20500", "20'500"),
    "currency": GERMAN.replace("1234,5", "1.234,50 €").replace("20500", "20.500,00 €").encode("cp1252"),
    "sep line": "sep=;\n" + GERMAN,
    "title": "Incomes, by town\n\n" + GERMAN,
    "padded title": "Incomes 2024,,\n,,\n" + CLEAN,
    "comments": "# Exported: 2024-01-01\n# Rows: 4, columns: 3\n" + CLEAN,
    "details": "Year:,2024\nSource:,a survey\n\n" + CLEAN,
    "counts above": "Year,2024\nRows,4\n\n" + CLEAN,
    "Markdown": "".join(f"| {row.replace(',', ' | ')} |\n" for row in [HEADER, "---,--:,--:", *BODY.splitlines()]),
    "numbers kept as text": CLEAN.replace("20500", '="20500"').replace("0.5", "'0.5"),
    "groups of columns": "Place,Money,Money\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "units": f"{HEADER}\n,CHF,(share)\n{BODY}",
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": "\n" + CLEAN.replace("\nBern", "\n\n  \n,,\nBern") + ",,\n\n",
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "spaces before quotes": CLEAN.replace(",1234.5", ', "1,234.5"'),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "one trailing delimiter": CLEAN.replace("0.5\n", "0.5,,\n"),
    "question mark": CLEAN.replace(",\n", ",?\n"),
    "NA": CLEAN.replace(",\n", ", NA\n"),
    "dash": CLEAN.replace(",\n", ",-\n"),
    "letter case": CLEAN.replace("Bern,7", "bern,7"),
    "minus sign": CLEAN.replace("-", "−"),
    "brackets": CLEAN.replace("-0.25", "(0.25)"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "per cent": CLEAN.replace("-0.25", "-25%").replace("0.5\n", "50%\n").replace("1.125", "112.5 %"),
    "full-width digits": CLEAN.replace("20500", "２０５００"),
    "total": CLEAN + "Total,22721.75,\n",
    "total and source": GERMAN + "Total;22.721,75;1,375\n\nAll figures are provisional\nSource: a survey\n",
    "xlsx": workbook(data=ROWS),
    "xlsx with a title and a margin": workbook(data=[[], [None, "Incomes"], [], *([None, *row] for row in ROWS)]),
    "xlsx after notes": workbook(notes=[["Read me"], ["Soon"]], data=ROWS),
    "xlsx with numbers as text": workbook(data=[*ROWS[:2], ["Bern", "20500", "0,5"], *ROWS[3:]]),
    "xlsx with an error": workbook(data=[*ROWS[:3], ["Zürich", 980.25, "#DIV/0!"], ROWS[4]]),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(form):
    assert cells(SAVED_FORMS[form]) == CELLS


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
    st.sampled_from(["{!r}", "{:.17e}", "{:.25f}", "{:+.9g}", "{:,.6f}"]),
    st.booleans(),
)
def test_numbers_are_the_doubles_that_python_parses(values, form, with_commas):
    texts = [form.format(value) for value in values]
    expected = [float(text.replace(",", "")) for text in texts]
    if all(map(math.isfinite, expected)):
        written = [text.translate(str.maketrans(".,", ",.")) for text in texts] if with_commas else texts
        assert column(*written, decimal="comma" if with_commas else "point") == expected


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.from_regex(r"[xy][a-c,;|\"']{0,5}z", fullmatch=True), st.integers(0, 999)), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(rows, delimiter, quoting):
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter, quoting=quoting).writerows([("g", "x"), *rows])
    assert cells(saved.getvalue()) == {"g": [g for g, _ in rows], "x": [x for _, x in rows]}


def test_commas_in_names_and_numbers_do_not_pass_for_the_delimiter():
    assert cells("who;pay\n" + "Smith, J;1.234,5 €\n" * 3) == {"who": ["Smith, J"] * 3, "pay": [1234.5] * 3}


def test_an_accent_far_down_a_file_decides_its_encoding():
    table = read(("g,x\n" + "a,1\n" * 100_000 + "é,2\n").encode("cp1252"))
    assert table.columns[0].levels == ("a", "é")


def test_another_code_page_can_be_named():
    assert cells("город,x\nУфа,1\n".encode("cp1251"), encoding="cp1251") == {"город": ["Уфа"], "x": [1]}
    assert refusal(CLEAN, encoding="klingon").startswith("/encoding")


def test_columns_get_distinct_names():
    assert list(cells("x,x,,x_2\n1,2,3,4\n5,6,7,8\n")) == ["x", "x_3", "column_3", "x_2"]


def test_years_can_name_columns_but_measurements_cannot():
    assert list(cells("Output\ncountry,2019,2020\nPeru,1,2\nChad,3,4\n")) == ["country", "2019", "2020"]
    assert "header_row=0" in refusal("1.5,2\n3,4\n")
    assert cells("1.5,2\n3,4\n", header_row="0") == {"x1": [1.5, 3], "x2": [2, 4]}
    assert cells("1.5,2\n3,4\n", header_row="1") == {"1.5": [3], "2": [4]}


def test_a_table_of_words_keeps_its_first_row_as_the_header():
    assert cells("Pets\nkind,size\ncat,small\n\ndog,big\n") == {"kind": ["cat", "dog"], "size": ["small", "big"]}
    assert read("a,a,b\nx,y,z\nu,v,w\n").rows == 2
    assert read("g,note\n" + "a,fine\n" * 9 + "\nb,good\nc,1\nc,2\n").rows == 12


def test_spaces_as_the_delimiter_are_asked_for():
    content = "x   y\n 100 200\n3   400 \n"
    assert "delimiter=space" in refusal(content)
    assert cells(content, delimiter="space") == {"x": [100, 3], "y": [200, 400]}


def test_a_last_row_is_dropped_only_if_it_adds_up():
    rows = "".join(f"a{i},{i},{i * i}\n" for i in range(1, 7))
    assert read(f"g,x,y\n{rows}Итого,21,91\n").rows == 6
    assert read(f"g,x,y\n{rows}b,21,90\n").rows == 7
    assert "row 8 starts with 'Total'" in refusal(f"g,x,y\n{rows}Total,50,7\n")
    assert read("sex,x\nmale,1\ntotal,3\nmale,2\ntotal,9\n").rows == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("x,y\n", "no rows of data"),
        ("x,y\n1,2\n3\n5,6\n", "row 3 has 1 cells"),
        ("x,y\n1,2\n3,4,5\n" + "5,6\n" * 50, "row 3 has 3 cells"),
        ("x,y,z\n1,2,3\n4,5", "row 3 has 2 cells"),
        ('x,g\n1,a\n2,"b\n3,c\n4,d\n', "row 3 has a quote"),
        ('x,g\n1,"a"\n2,"b\n3,"c"\n4,"d"\n', "row 3 has a quote"),
        ("x,y\n1,2,5\n2,3,5\n", "row 2 has 3 cells"),
        ('"x,y"\n"1,2"\n"3,4"\n', "each whole row is in quotes"),
        ('[{"x": 1}]', "JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff", "cannot be read as text"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "password"),
        (workbook(data=ROWS)[:-200], "damaged"),
        (workbook(data=[["x", "y"], [1, "=A2*2"], [2, 4]]), "cell B2 holds a formula"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused_with_its_cause(content, cause):
    assert cause in refusal(content)


def test_a_sheet_is_asked_for_where_it_is_not_plain():
    content = workbook(codes=[["name", "meaning"], ["rate", "a share"]], data=ROWS)
    assert "'codes'" in refusal(content)
    assert cells(content, sheet="Data") == cells(content, sheet="2") == CELLS
    assert "the sheets are 'codes', 'data'" in refusal(content, sheet="other")


def test_a_workbook_keeps_its_own_numbers_beside_text_with_decimal_commas():
    content = workbook(data=[["x", "day", "ok"], [1.234, datetime.date(2024, 1, 31), True], ["2,5", None, False]])
    assert cells(content) == {"x": [1.234, 2.5], "day": ["2024-01-31", None], "ok": ["TRUE", "FALSE"]}


@pytest.mark.parametrize("content", [CLEAN, workbook(data=ROWS)], ids=["csv", "xlsx"])
@pytest.mark.parametrize(
    ("limit", "value"), [("max_rows", 4), ("max_columns", 3), ("max_upload_cells", 12), ("max_levels", 2)]
)
def test_a_limit_admits_its_value_and_no_more(content, limit, value):
    assert read(content, UploadLimits(**{limit: value})).rows == 4
    assert f"the limit is {value - 1}" in refusal(content, UploadLimits(**{limit: value - 1}))


def test_bytes_are_limited_packed_and_unpacked():
    assert "the limit is 10" in refusal(CLEAN, UploadLimits(max_upload_bytes=10))
    assert "unpacks to" in refusal(workbook(data=ROWS), UploadLimits(max_unpacked_bytes=1000))


def test_two_far_apart_cells_are_refused_before_they_fill_memory():
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(data=ROWS))) as source, zipfile.ZipFile(saved, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(b'r="C5"', b'r="NTP1048576"'))
    assert "the limit is 100,000,000" in refusal(saved.getvalue())


def test_the_stored_form_loses_nothing():
    table = read("Title\n,x,count,g\nr1,0.1,16777217,é\nr2,1e300,2,\n")
    stored = unpack(pack(table))
    assert describe(stored) == describe(table)
    for before, after in zip(table.columns, stored.columns, strict=True):
        assert after.values.dtype == np.float64
        np.testing.assert_array_equal(before.values, after.values)


def test_the_summary_shows_types_missing_counts_and_what_was_changed():
    summary = describe(read(SAVED_FORMS["letter case"] + "Total,22721.75,\n"))
    assert [(c.name, c.type, c.missing) for c in summary.columns] == [
        ("town", "category", 0),
        ("income", "number", 0),
        ("rate", "number", 1),
    ]
    assert summary.preview[2] == {"town": "Zürich", "income": 980.25, "rate": None}
    assert "'bern'" in summary.notes[0] and "Row 6" in summary.notes[1]
