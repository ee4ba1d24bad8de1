"""Requests of every shape, with awkward names and numbers, and the checks that every stored run must pass."""

import csv
import io
import json
import random
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np

from tests.core.requests import RAMP, SINE, UNIT, finish
from truerisk.core.errors import Failure, Refusal
from truerisk.core.methods import describe_methods
from truerisk.reports import pages, tables
from truerisk.reports.figures import figures_of, rendered
from truerisk.reports.figures.comparison import Compared
from truerisk.reports.view import RunView

SERVICE = pages.Service("http://localhost:8000", needs_key=False)
AWKWARD = ["$x^2$ and $", "<script>alert(1)</script>", "=1+1", "类别 ключ", "w" * 200, "a\x01\u202e\nb", "'\"&", " "]
BLOBS = {
    "kind": "mixture",
    "components": [
        {"class": "a", "weight": 1, "mean": [0, 0], "covariance": 1},
        {"class": "b", "weight": 1, "mean": [2, 1], "covariance": 1},
    ],
}
_FEATURES = [
    UNIT,
    {"name": "x", "distribution": "normal", "mean": 1e9, "sd": 1},
    {"name": "x", "distribution": "uniform", "low": 0, "high": 1e-40},
    {"name": "x", "distribution": "uniform", "low": -1e60, "high": 1e60},
    {"name": "x", "distribution": "lognormal", "mu": 0, "sigma": 3},
    {"name": "x", "distribution": "bernoulli", "p": 0.5},
    {"name": "x", "distribution": "discrete", "values": [3], "probabilities": [1]},
]
_CHEAP = {"n_estimators": 3, "epochs": 2, "width": 3}
_METHODS = describe_methods()


def _population(choose):
    others = [UNIT | {"name": "z"}, {"name": "c", "distribution": "categorical", "levels": AWKWARD[:4]}]
    features = [choose(_FEATURES), *others[: choose([0, 0, 1, 2])]]
    regression = {"kind": "regression", "features": features, "mean": choose(["0", "x", "1e30*x^2", "sin(x)"])}
    noisy = regression | {"noise": {"sd": choose([1e-20, 1, 1e50])}}
    labels = AWKWARD[: choose([1, 2, 3, 8])]
    classes = {
        "kind": "classification",
        "features": features,
        "logits": {c: f"{i}*sin(x)" for i, c in enumerate(labels)},
    }
    x, y = choose([[0, 1], AWKWARD[:2]]), choose([[0, 0], [1, 5], AWKWARD[2:4]])
    table = {"kind": "table", "rows": [{"x": x[at], "y": y[at], "probability": 0.5} for at in (0, 1)]}
    return choose([SINE, RAMP, BLOBS, regression, noisy, noisy, classes, classes, table])


def _rows(choose, n):
    columns = [
        lambda row: row,
        lambda row: row * 37 % 11 / 3,
        lambda row: 7,
        lambda row: 1e6 if row == 1 else row / n,
        lambda row: 1e100 * (-1) ** row,
        lambda row: 1e-200 * row,
        lambda row: AWKWARD[row % len(AWKWARD)],
        lambda row: AWKWARD[row % 2],
        lambda row: f"level {row % 60}",
    ]
    chosen = {name: choose(columns) for name in [*(choose(AWKWARD) for _ in range(choose([1, 1, 2, 3]))), "y"]}
    return [{name: column(row) for name, column in chosen.items()} for row in range(n)]


def request(seed):
    choose = random.Random(seed).choice
    method, n = (
        choose(_METHODS + [each for each in _METHODS if each.kind in ("knn", "polynomial")] * 3),
        choose([1, 2, 5, 30, 30, 90]),
    )
    analyses = ["risk", "risk", "bias_variance", "cross_validation", "inference", "bayes_error", "interpolation"]
    analysis = choose(analyses) if method.supervised else "unsupervised"
    body = {"analysis": analysis, "name": choose([None, *AWKWARD])}
    body |= choose([{"population": _population(choose), "sample": {"n": n}}, {"sample": {"rows": _rows(choose, n)}}])
    sweeps = [None, None, {"parameter": "n", "values": [n, max(1, n // 2)]}]
    if analysis not in ("bayes_error", "interpolation"):
        names = [each.name for each in method.parameters]
        body["estimator"] = {"kind": method.kind} | {name: _CHEAP[name] for name in names if name in _CHEAP}
        body["estimator"] |= {"formula": choose(["1", "1/(x-0.5)", "exp(700*x)"])} if "formula" in names else {}
        values = choose([[1], [2, 1, 2], [1, 2, 4, 20], [0, 1e-3, 1, 1e3]])
        sweeps += [{"parameter": each.name, "values": values} for each in method.parameters[:2] if each.sweepable]
    extras = {
        "risk": [{"test": {"fraction": 0.3}}, {"at": {"grid": 3}}, {"loss": "log"}],
        "bias_variance": [{"at": {"grid": 3}}, {"loss": "log"}, {"redraw": "noise"}],
        "cross_validation": [{"folds": 2}],
        "interpolation": [{"target_risk": 0}, {"target_risk": 1e100}],
    }
    body |= choose([{}, {}, *extras.get(analysis, ())]) | {"sweep": choose(sweeps), "integration_points": 320}
    return body | ({"replicates": choose([2, 6])} if analysis == "bias_variance" else {})


def finished(seeds):
    """The runs of those requests that succeed."""
    for seed in seeds:
        try:
            yield finish(request(seed), run_id=f"run{seed}")
        except (Refusal, Failure):
            continue


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(content.decode())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.elements if tag == name]


def read_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def svg_texts(content):
    return [each.text for each in ElementTree.fromstring(content).iterfind(".//{*}text")]


def check_figures(subject, formats):
    figures = figures_of(subject)
    assert figures
    for make in figures.values():
        chart = make()
        document = json.loads(rendered(chart, "json"), parse_constant=lambda word: 1 / 0)
        for axis in (document["x"], document["y"]):
            assert np.isfinite(axis["end"] - axis["start"]) and axis["end"] != axis["start"], axis
            assert axis["ticks"] or not axis["label"], axis
            assert axis["scale"] == "category" or len({tick["label"] for tick in axis["ticks"]}) == len(
                axis["ticks"]
            ), axis
        assert all(len(series["x"]) == len(series["y"]) for series in document["series"])
        assert "svg" not in formats or svg_texts(rendered(chart, "svg"))
        assert "png" not in formats or rendered(chart, "png").startswith(b"\x89PNG")
    return figures


def check_page(content, figures):
    page = Page(content)
    assert not page.all("script")
    assert [bool(image["alt"]) for image in page.all("img")] == [True] * len(figures)


def check_run(run, formats=("svg",)):
    check_page(pages.run_page(run, SERVICE), check_figures(RunView.of(run), formats))
    for table in [None, *tables.tables_of(run.result)]:
        assert read_csv(tables.result_csv(run.result, table))


def check_comparison(runs, formats=("svg",)):
    compared = Compared(runs)
    check_page(pages.comparison_page(runs, SERVICE), check_figures(compared, formats))
    assert len(read_csv(tables.comparison_csv(compared.comparison))) == len(runs)
