import pytest

from truerisk.datasets import UploadLimits, UploadOptions, read_table


def notes(cells, **form):
    content = "x,y\n" + "".join(f"{cell},0.5\n" for cell in cells)
    return read_table(content.encode(), UploadOptions.from_form(form), UploadLimits()).notes


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([31, -99, 45, -99, ""], ["-99 lies far from the other values, in 2 of the rows"]),
        ([3, -9, -8, 1], ["-9 lies", "-8 lies"]),
        ([-3.5, 12, -999], ["-999 lies"]),
        ([1, 2, 5, 98, 99], ["98 lies", "99 lies"]),
        (["11", "02", "03"], ["'02' looks like a code"]),
        (range(1000, 1020), ["goes up by one"]),
        ([-9, -3, 0, 4], []),
        ([20, 64, 99], []),
        ([99, 99], []),
        (["0", "0.5", "10"], []),
    ],
)
def test_numbers_that_look_like_codes_are_pointed_out(cells, words):
    assert all(word in note for word, note in zip(words, notes(cells), strict=True))


def test_an_option_settles_the_doubt():
    assert notes([31, -99, 45], missing_values="-99") == notes(["01", "02"], types="x:number") == ()
