import io
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from tests.core.requests import RAMP, SINE, finish
from tests.reports.varied import BLOBS, check_comparison, check_run, svg_texts
from truerisk.core.catalogue import POPULATIONS
from truerisk.reports import axes, lettering
from truerisk.reports.chart import RED
from truerisk.reports.figures import figures_of, rendered
from truerisk.reports.figures.comparison import Compared
from truerisk.reports.view import RunView


def risk(population, estimator, n=40, sweep=None, **more):
    swept = sweep and {"parameter": sweep[0], "values": list(sweep[1])}
    return {
        "analysis": "risk",
        "population": population,
        "estimator": estimator,
        "sample": {"n": n},
        "sweep": swept,
    } | more


def chart_of(run, name):
    return figures_of(RunView.of(run))[name]()


def named(chart, name):
    [series] = [each for each in chart.series if each.name == name]
    return series


def test_the_knn_curve_has_the_results_numbers_against_one_over_k_on_a_log_axis():
    run = finish(risk(SINE, {"kind": "knn"}, sweep=("k", [5, 1, 20]), analysis="bias_variance", replicates=20))
    chart = json.loads(rendered(chart_of(run, "risk_curve"), "json"))
    assert (chart["x"]["scale"], chart["x"]["label"][:3]) == ("log", "1/k")
    points = sorted(run.result["sweep"]["points"], key=lambda point: -point["value"])
    curves = {series["metric"]: series for series in chart["series"]}
    for metric in ("empirical_risk", "population_risk", "irreducible_error"):
        estimates = [point["metrics"][metric] for point in points]
        assert curves[metric]["x"] == [1 / 20, 1 / 5, 1]
        assert curves[metric]["y"] == [each["value"] for each in estimates]
        assert curves[metric]["high"] == [each["value"] + 2 * each["std_error"] for each in estimates]


def test_the_images_put_a_curve_where_the_ticks_say():
    flat = {"kind": "formula", "formula": "t", "parameters": {"t": 0}}
    chart = chart_of(finish(risk(SINE | {"mean": "0", "noise": None}, flat, sweep=("t", [1, 2, 3]))), "risk_curve")
    svg = ElementTree.fromstring(rendered(chart, "svg"))
    texts = [(each.text, float(each.get("x", 0)), float(each.get("y", 0))) for each in svg.iterfind(".//{*}text")]
    across = max((y, x) for text, x, y in texts if text == "2")[1]
    [down] = [y - 0.33 * 13 for text, _, y in texts if text == "4"]
    dots = [
        (float(use.get("x")), float(use.get("y")))
        for use in svg.iterfind(".//{*}use")
        if RED.lower() in use.get("style")
    ]
    assert pytest.approx((across, down), abs=0.1) in dots
    image = Image.open(io.BytesIO(rendered(chart, "png")))
    assert image.getpixel((round(2 * across), round(2 * down))) == tuple(bytes.fromhex(RED[1:]))
    assert image.text["Description"] == svg.find("{*}desc").text == chart.alt


def test_a_fit_is_drawn_with_its_sample_and_the_truth():
    run = finish(risk(SINE, {"kind": "formula", "formula": "3*x"}, n=700))
    chart = chart_of(run, "fit")
    fit, truth = named(chart, "Fit"), named(chart, "Truth")
    assert fit.y == pytest.approx(3 * fit.x, abs=1e-6)
    assert truth.y == pytest.approx(np.sin(2 * np.pi * truth.x), abs=1e-6)
    assert chart.notes == [f"{len(named(chart, 'Sample').x)} of the 700 rows are drawn."]


@pytest.mark.parametrize("analysis", ["risk", "bias_variance"])
def test_the_boundaries_are_where_the_probabilities_are_equal(analysis):
    probabilities = {"a": "sigmoid(4*(x1 - x2))", "b": "sigmoid(4*(x2 - x1))"}
    run = finish(risk(BLOBS, {"kind": "formula", "probabilities": probabilities}, analysis=analysis))
    chart = chart_of(run, "decision_boundary")
    fitted, bayes = named(chart, "Fitted boundary"), named(chart, "Bayes boundary")
    assert np.nanmax(abs(fitted.x - fitted.y)) < 0.02 and np.nanmax(fitted.x) - np.nanmin(fitted.x) > 3
    assert np.nanmax(abs(2 * bayes.x + bayes.y - 2.5)) < 0.03
    region_of_a = chart.series[0]
    assert np.nanmin(region_of_a.x - region_of_a.y) > -0.02


def test_the_parabola_is_the_results():
    run = finish({"analysis": "interpolation", "population": SINE, "sample": {"n": 4}, "target_risk": 3})
    a, b, c = (run.result["metrics"][name]["value"] for name in "abc")
    curve = named(chart_of(run, "risk_parabola"), "True risk")
    assert curve.y == pytest.approx(c - 2 * b * curve.x + a * curve.x**2, rel=1e-6)
    assert curve.x.min() < 0 < curve.x.max() and curve.y.max() > 3


def test_a_tree_keeps_the_shape_that_its_rules_merge():
    rows = [{"x": x, "y": y} for x, y in enumerate([0, 1, 10, 100])]
    run = finish(
        {"analysis": "inference", "estimator": {"kind": "tree"}, "sample": {"rows": rows}, "importance": False}
    )
    boxes = [
        pair for each in chart_of(run, "tree").series if each.texts for pair in zip(each.x, each.texts, strict=True)
    ]
    assert sorted(boxes) == [
        (0, "4 rows\nx?"),
        (1, "> 2.5: 1 row\n→ 100"),
        (1, "≤ 2.5: 3 rows\nx?"),
        (2, "> 1.5: 1 row\n→ 10"),
        (2, "≤ 1.5: 2 rows\nx?"),
        (3, "> 0.5: 1 row\n→ 1"),
        (3, "≤ 0.5: 1 row\n→ 0"),
    ]


def test_a_dendrogram_joins_rows_at_their_distances():
    estimator, rows = {"kind": "hierarchical", "k": 2, "linkage": "single"}, [{"x": x} for x in (None, 0, 10, 1)]
    chart = chart_of(
        finish({"analysis": "unsupervised", "estimator": estimator, "sample": {"rows": rows}}), "dendrogram"
    )
    assert [tick.label for tick in chart.x.ticks] == ["2", "1", "3"]
    assert [np.nanmax(each.y) for each in chart.series] == [1, 9, 5]


def test_one_risk_a_million_times_the_rest_is_marked_and_leaves_them_readable():
    scaled = {"kind": "formula", "formula": "t*sin(2*pi*x)", "parameters": {"t": 1}}
    chart = chart_of(finish(risk(SINE, scaled, sweep=("t", [0, 0.5, 1, 1.5, 2000]))), "risk_curve")
    *rest, wild = chart.y.share(named(chart, "True risk").y)
    assert wild > 1 and np.ptp(rest) > 0.6 and named(chart, "True risk").y[-1] > 1e6
    assert "Off the scale: values up to 2,000,000." in chart.notes


@pytest.mark.parametrize("wild", [{"x": 0.5, "y": 1e6}, {"x": 1e6, "y": 0.5}], ids=["response", "feature"])
def test_so_is_one_such_row(wild):
    rows = [*({"x": x / 30, "y": (x / 30) ** 2} for x in range(30)), wild]
    chart = chart_of(finish({"analysis": "risk", "estimator": {"kind": "knn"}, "sample": {"rows": rows}}), "fit")
    assert chart.x.end < 2 and chart.y.end < 2 and chart.notes[0].endswith(" up to 1,000,000.")
    assert (named(chart, "Fit").x < 1).all()


def test_a_far_row_leaves_a_plane_to_the_others():
    rows = [{"u": at % 5 if at else 1e6, "v": at // 5, "y": "ab"[at % 5 > 2]} for at in range(25)]
    chart = chart_of(
        finish({"analysis": "risk", "estimator": {"kind": "tree"}, "sample": {"rows": rows}}), "decision_boundary"
    )
    assert chart.x.end < 5 and chart.notes == ["Off the scale: u up to 1,000,000."]
    assert np.nanmax(abs(named(chart, "Fitted boundary").x - 2.5)) < 0.06


def test_an_infinite_risk_is_a_gap_and_is_counted():
    run = finish(risk(RAMP, {"kind": "knn"}, sweep=("k", [1, 40]), loss="log"))
    chart = json.loads(rendered(chart_of(run, "risk_curve"), "json"))
    [true] = [series for series in chart["series"] if series["metric"] == "population_risk"]
    assert true["y"][1] is None and true["y"][0] > 0
    assert "Infinite or undefined, and not drawn: 1 of 6 values." in chart["notes"]


def test_a_mean_without_an_error_bar_is_flagged_and_joined_by_the_median():
    run = finish(risk(SINE, {"kind": "polynomial"}, 30, ("degree", [1, 20]), analysis="bias_variance"))
    chart = chart_of(run, "risk_curve")
    assert np.isnan(named(chart, "True risk").low).tolist() == [False, True]
    assert named(chart, "Median true risk") and "no honest error bar" in " ".join(chart.notes)


def test_the_longest_sweep_and_the_most_classes_make_small_figures():
    components = [{"class": f"c{at}", "weight": 1, "mean": [at], "covariance": 1} for at in range(200)]
    many = finish(risk({"kind": "mixture", "components": components}, {"kind": "constant"}, integration_points=320))
    long = finish(risk(SINE, {"kind": "ridge"}, sweep=("alpha", np.geomspace(1e-4, 1e4, 2000).tolist())))
    for run, name in ((many, "confusion"), (long, "risk_curve")):
        check_run(run, [])
        assert len(rendered(chart_of(run, name), "svg")) < 150_000
    check_comparison([long, long], [])


def test_labels_stay_text():
    labels = ["$x^2$ or $", "<b>&amp;", "ключ 类别"]
    rows = [{"$a$": at, "\\frac{": at % 2, "y": labels[at % 3]} for at in range(9)]
    run = finish({"analysis": "risk", "estimator": {"kind": "knn"}, "sample": {"rows": rows}, "name": "unshown"})
    svg = rendered(chart_of(run, "decision_boundary"), "svg")
    assert {*labels, "$a$", "\\frac{"} <= set(svg_texts(svg)) and b"unshown" not in svg


def test_a_long_label_keeps_both_its_ends_and_fits():
    short = lettering.shortened(f"first {'w' * 300} last", 12, 200)
    assert short.startswith("first") and short.endswith("last") and 150 < lettering.width(short, 12) <= 200


def test_a_character_that_the_usual_font_lacks_is_taken_from_another():
    assert lettering.families("plain ключ") == [lettering.FAMILY, "sans-serif"]
    assert len(lettering.families("の")) == 3


def test_a_comparison_shows_the_paired_differences():
    bodies = [risk(SINE, {"kind": "knn", "k": k}, analysis="bias_variance", replicates=20) for k in (1, 5)]
    compared = Compared([finish(body, run_id=str(at)) for at, body in enumerate(bodies)])
    chart, difference = (
        figures_of(compared)["differences"](),
        compared.comparison.differences[0].metrics["population_risk"],
    )
    assert chart.title == "Paired difference in true risk from run 1: k = 1"
    assert [tick.label for tick in chart.y.ticks] == ["2. k = 5"]
    assert chart.series[-1].low.tolist() == [difference["value"] - 2 * difference["std_error"]]


def test_large_ticks_are_short_and_alike():
    assert [tick.label for tick in axes.of_sizes("", [1.6e9]).ticks] == ["0", "5e8", "1e9", "1.5e9"]


def test_classes_are_named_once_and_cross_validation_shows_its_held_out_rows():
    rows = [{"x": at, "y": "ab"[at % 2]} for at in range(20)]
    odds = chart_of(
        finish({"analysis": "inference", "estimator": {"kind": "logistic"}, "sample": {"rows": rows}}), "coefficients"
    )
    assert (odds.x.label, [tick.label for tick in odds.y.ticks]) == ("Coefficient for b vs a", ["x"])
    run = finish(
        {"analysis": "cross_validation", "estimator": {"kind": "knn", "k": 1}, "sample": {"rows": rows}, "folds": "loo"}
    )
    matrix = chart_of(run, "confusion")
    assert "held-out" in matrix.title and matrix.series[-1].texts == ["0", "10", "10", "0"]


def test_any_axis_spans_its_values_with_distinct_ticks():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        centre, spread = rng.choice([0, 1, -1], 2) * 10.0 ** rng.choice(
            [*rng.uniform(-12, 12, 3), rng.uniform(-320, 299)], 2
        )
        values = centre + spread * rng.lognormal(0, rng.choice([0.1, 3]), 5).clip(max=4)
        for axis in (axes.linear("", values), axes.of_sweep("", values), axes.of_risks("", abs(values), [])):
            labels = [tick.label for tick in axis.ticks]
            assert len(set(labels)) == len(labels) >= 1 and axis.start < axis.end, (values, axis)
            assert (abs(axis.share(np.array([tick.at for tick in axis.ticks])) - 0.5) <= 0.501).all(), (values, axis)
        assert (abs(axes.linear("", values).share(values) - 0.5) <= 0.5).all()


def test_the_manuals_figure_is_what_its_request_gives():
    folder = Path(__file__).parents[2] / "docs" / "figures"
    request = json.loads((folder / "knn.json").read_text())
    chart = chart_of(finish(request | {"population": POPULATIONS[request["population"]]}), "risk_curve")
    assert svg_texts(rendered(chart, "svg")) == svg_texts((folder / "risk_curve.svg").read_bytes())


def test_neither_the_api_nor_a_run_loads_matplotlib():
    code = "import sys, truerisk.api.app, truerisk.workers.tasks; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
