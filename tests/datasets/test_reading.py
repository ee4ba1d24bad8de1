import csv
import datetime
import io
import math
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from truerisk.core.errors import Refusal
from truerisk.datasets import UploadLimits, UploadOptions, describe, pack, read_table, unpack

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


def test_three_digits_after_a_mark_follow_the_rest_of_the_file():
    assert cells("x;y\n1.234;0,5\n2.500;1\n")["x"] == [1234, 2500]
    assert cells("x;y\n1.234;0.5\n2.500;1\n")["x"] == [1.234, 2.5]
    assert column("1.234", "12", delimiter=",") == [1.234, 12]
    assert column("1,234", "12", delimiter=",") == [1234, 12]
    assert column("1,234", "12", delimiter=";") == [1.234, 12]


@pytest.mark.parametrize(
    ("content", "point", "comma"), [("g;x\na;7\nb;1.234\n", 1.234, 1234), ("g\tx\na\t7\nb\t1,234\n", 1234, 1.234)]
)
def test_a_mark_that_nothing_settles_is_asked_for(content, point, comma):
    assert all(part in refusal(content) for part in ("row 3", "'x'", "decimal=comma"))
    assert cells(content, decimal="point")["x"] == [7, point]
    assert cells(content, decimal="comma")["x"] == [7, comma]


@pytest.mark.parametrize("stray", ["about 3", "inf", "<0.5", "3%", "3 kg", "10²", "1.2.3", "0x1F", "1_000", "2,5"])
def test_a_stray_among_numbers_is_named_with_its_row_and_the_way_out(stray):
    content = f'Title\n\ng,x\na,1.5\n\nb,2.5\na,"{stray}"\nb,4.5\n'
    assert all(part in refusal(content) for part in ("row 7", "'x'", repr(stray), "missing_values", "types"))
    assert cells(content, missing_values=f'["{stray}"]')["x"] == [1.5, 2.5, None, 4.5]
    assert cells(content, types="x:category")["x"] == ["1.5", "2.5", stray, "4.5"]


def test_a_stray_far_down_a_file_is_found():
    assert "row 5002" in refusal("g,x\n" + "".join(f"a,{i}.5\n" for i in range(5000)) + "a,oops\n")


def test_measurements_outnumbered_by_one_word_are_not_labels():
    assert "'refused'" in refusal("g,x\n" + "".join(f"a,{i}.5\nb,refused\nb,refused\n" for i in range(20)))


def test_every_faulty_column_is_named_at_once():
    message = refusal("x,y\n1,2\n3,4\none,5\n6,two\n")
    assert "'one'" in message and "'two'" in message


def test_a_number_too_large_for_a_double_is_refused():
    assert "'1e999' is too large" in refusal("g,x\na,1\nb,1e999\n")


def test_a_unit_on_measurements_is_dropped_but_ordinals_stay_labels():
    assert column(*(f"{i}.5 kg" for i in range(12))) == [i + 0.5 for i in range(12)]
    assert column("4th", "5th", "4th") == ["4th", "5th", "4th"]
    assert "'£2'" in refusal("g,x\na,$1\nb,£2\na,$3\n")


def test_codes_become_categories_and_missing_values_on_request():
    content = "region,age,debt\n1,30,-99\n2.0,-99.0,5\n2,41,6\n"
    assert cells(content, types='{"Region": "category"}', missing_values='{"age": [-99]}') == {
        "region": ["1", "2", "2"],
        "age": [30, None, 41],
        "debt": [-99, 5, 6],
    }
    assert cells(content, missing_values="-99")["debt"] == [None, 5, 6]
    assert "the columns are 'region', 'age', 'debt'" in refusal(content, types="area:category")


@pytest.mark.parametrize("form", [{"types": "x:text"}, {"types": "{"}, {"header_row": "-1"}, {"colour": "red"}])
def test_a_bad_option_is_refused_by_name(form):
    assert refusal(CLEAN, **form).startswith(f"/{next(iter(form))}")


def test_none_is_a_label_and_na_is_missing_unless_verbatim():
    assert column("None", "NA", "EU", "eu", "EU") == ["None", None, "EU", "EU", "EU"]
    assert column("NA", "eu", "EU", "", types="x:verbatim") == ["NA", "eu", "EU", None]


def test_genotypes_are_not_merged_silently():
    assert "verbatim" in refusal("g,x\nAA,1\nAa,2\naa,3\nAa,4\n")


@pytest.mark.parametrize("content", ['"","x","g"\n"1",5,"a"\n"2",6,"a"\n', '"x","g"\n"1",5,"a"\n"2",6,"a"\n'])
def test_row_names_from_r_are_labels(content):
    assert [(c.name, c.is_row_label) for c in read(content).columns] == [("row", True), ("x", False), ("g", False)]
    assert cells(content)["x"] == [5, 6]


def test_only_text_that_never_repeats_is_a_row_label():
    table = read("id,make,x\nab,ford,1\ncd,ford,2\nef,fiat,3\n")
    assert [column.is_row_label for column in table.columns] == [True, False, False]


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
