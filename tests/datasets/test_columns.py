"""How cells become numbers and labels."""

import pytest

from tests.datasets.files import CLEAN, cells, column, read, refusal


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
