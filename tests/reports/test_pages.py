import json
import subprocess

import pytest

from tests.core.requests import SINE, finish
from tests.reports.varied import AWKWARD, SERVICE, Page
from truerisk.reports import pages
from truerisk.reports.figures.comparison import Compared
from truerisk.reports.rounding import with_error
from truerisk.reports.sentences import about_comparison, about_run
from truerisk.reports.view import RunView


def body(estimator, analysis="bias_variance", **more):
    return {"analysis": analysis, "population": SINE, "estimator": estimator, "sample": {"n": 100}} | more


def said(request):
    return " ".join(about_run(RunView.of(finish(request))))


@pytest.mark.parametrize(
    ("value", "std_error", "text"),
    [
        (0.123456, 0.00234, "0.1235 ± 0.0023"),
        (0.123456, 0.00996, "0.123 ± 0.010"),
        (123456.7, 1234, "123,500 ± 1,200"),
        (-0.00001, 0.05, "0.000 ± 0.050"),
        (1.23456e-9, 2.2e-12, "(1.2346 ± 0.0022)e-9"),
        (3e300, 4e299, "(3.00 ± 0.40)e300"),
        (5e-324, 5e-324, "(4.9 ± 4.9)e-324"),
        (0.25, 1e-30, "0.25 ± 1e-30"),
        (1.2000000000000002, 0, "1.2"),
        (2 / 3, 0, "0.666667"),
        (29_566_720.5, None, "29,600,000 ± ?"),
        (None, None, "undefined"),
    ],
)
def test_a_number_has_the_digits_that_its_error_supports(value, std_error, text):
    assert with_error(value, std_error) == text


@pytest.mark.parametrize(
    ("estimator", "claims"),
    [
        ({"kind": "knn", "k": 1}, {"overfitting", "Variance dominates"}),
        ({"kind": "linear"}, {"underfitting", "Bias dominates"}),
        ({"kind": "bayes"}, {"reaches it"}),
        ({"kind": "formula", "formula": "5"}, set()),
    ],
)
def test_a_diagnosis_is_made_only_where_it_holds(estimator, claims):
    text = said(body(estimator))
    every = ("overfitting", "underfitting", "Bias dominates", "Variance dominates", "reaches it")
    assert {claim for claim in every if claim in text} == claims


def test_inference_names_only_what_stands_out():
    def text(mean):
        return said(body({"kind": "linear"}, "inference", population=SINE | {"mean": mean}))

    assert "the intercept aside: x (1 of 1)" in text("9*x") and "Shuffling x" in text("9*x")
    assert "Shuffling" not in text("0")


def test_a_sweep_is_read_in_the_direction_of_flexibility():
    text = said(body({"kind": "knn"}, sweep={"parameter": "k", "values": [100, 10, 1]}))
    assert "k = 10 has the lowest true risk" in text
    assert text.index("k = 100, ") < text.index("underfits") < text.index("k = 1, ") < text.index("overfits")
    assert "most flexible value tried" in said(body({"kind": "knn"}, sweep={"parameter": "k", "values": [100, 50]}))


def test_a_sweep_over_fixed_predictors_names_its_wildest():
    wild = {"kind": "formula", "formula": "M*x*(x-1)", "parameters": {"M": 0}}
    sample, sweep = {"rows": [{"x": 0, "y": 0}, {"x": 1, "y": 0}]}, {"parameter": "M", "values": [0, 6]}
    text = said(body(wild, "risk", population=SINE | {"mean": "0", "noise": None}, sample=sample, sweep=sweep))
    assert "At M = 6 the true risk rises to 1.2, with a training risk of 0." in text


def test_rows_that_were_left_out_are_mentioned_once():
    rows = [{"x": x, "y": 1} for x in (0, 1, 2, None)]
    run = finish({"analysis": "risk", "estimator": {"kind": "linear"}, "sample": {"rows": rows}})
    assert Page(pages.run_page(run, SERVICE)).text.count("left out") == 1


def test_a_difference_is_called_real_only_beyond_its_error():
    def verdict(first, second):
        [sentence] = about_comparison(Compared([finish(first, run_id="a"), finish(second, run_id="b")]))
        return sentence

    knn = body({"kind": "knn", "k": 10})
    assert "lower than" in verdict(body({"kind": "linear"}), knn)
    assert "over two standard errors" in verdict(knn, body({"kind": "linear"}))
    assert "the same true risk" in verdict(knn, knn)
    assert "not ranked" in verdict(knn, knn | {"population": SINE | {"mean": "x"}})
    rows = [{"x": at, "y": y} for at, y in enumerate([1, -1] * 10)]
    constants = [{"kind": "formula", "formula": value} for value in ("0", "0.01")]
    tested = [
        {"analysis": "risk", "estimator": each, "sample": {"rows": rows}, "test": {"rows": rows}} for each in constants
    ]
    assert "do not show a difference" in verdict(*tested)


def test_names_and_labels_stay_text():
    name = '</title><script>alert(1)</script>" onerror="$x$'
    rows = [{name: at, "y": AWKWARD[at % 2]} for at in range(6)]
    run = finish(
        {"analysis": "risk", "estimator": {"kind": "knn"}, "sample": {"rows": rows}, "name": name, "at": {"grid": 2}}
    )
    for content in (pages.run_page(run, SERVICE), pages.comparison_page([run, run], SERVICE)):
        page = Page(content)
        assert name in page.text and not page.all("script")
        assert all(image.keys() == {"src", "alt"} for image in page.all("img"))


def test_the_call_gives_a_shell_the_request_and_nothing_to_run():
    name = 'it\'s $(echo no) `echo no` \\ "!" é\n\u202e'
    run = finish(body({"kind": "linear"}, "risk", name=name))
    call = pages.repeating_call(run, pages.Service("http://localhost/$(echo no)'", needs_key=True))
    script = f"curl() {{ printf '%s\\0' \"$@\"; }}; TRUERISK_API_KEY=secret\n{call}"
    url, _, key, _, _, _, sent, _ = subprocess.check_output(["sh", "-c", script], text=True).split("\0")
    assert (url, key) == ("http://localhost/$(echo no)'/v1/runs", "Authorization: Bearer secret")
    assert json.loads(sent) == run.request


def test_a_long_request_is_fetched_in_place_of_being_quoted():
    rows = [{"x": at, "y": at % 7} for at in range(3000)]
    run = finish({"analysis": "risk", "estimator": {"kind": "linear"}, "sample": {"rows": rows}})
    assert "/v1/runs/run |\njq -c .request |\ncurl" in pages.repeating_call(run, SERVICE)
    assert len(pages.run_page(run, SERVICE)) < 10_000
