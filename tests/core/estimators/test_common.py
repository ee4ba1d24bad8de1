"""The checks that every estimator joins by being in the union."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.core.estimators.fitting import estimator, labels, numbers, train
from tests.core.requests import RAMP, SINE, UNIT, finish, prepare, refusal, run
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Estimator
from truerisk.core.layout import Task
from truerisk.core.methods import ESTIMATORS, describe_methods

CLASSES = dict(zip((method.kind for method in describe_methods()), ESTIMATORS, strict=True))
# Only to keep the checks quick; a kind that is not here runs with its defaults.
SMALL = {
    "bagging": {"n_estimators": 4},
    "random_forest": {"n_estimators": 4},
    "boosting": {"n_estimators": 4},
    "neural_network": {"epochs": 8, "width": 4},
    "knn": {"k": 1},
}
SUPERVISED = [(kind, task) for kind, each in CLASSES.items() if each.supervised for task in each.tasks]
LEARNERS = [(kind, task) for kind, task in SUPERVISED if issubclass(CLASSES[kind], Estimator)]
UNSUPERVISED = [(kind, None) for kind, each in CLASSES.items() if not each.supervised]
CLASSIFIERS = [kind for kind, task in LEARNERS if task is Task.CLASSIFICATION]
ONE_FIT = [(kind, task, name) for kind, task in LEARNERS + UNSUPERVISED for name in sorted(CLASSES[kind].one_fit)]
PLANE = SINE | {"features": [UNIT | {"count": 5}], "mean": "x1"}
SWEEPS = {
    "alpha": [0.3, 0, 1e-3, 30, 0.02, 2, 0.1, 1e-6],
    "smoothing": [0.3, 1e-3, 30, 0.02, 2, 0.1],
    "df": [4, 2, 9.5],
}


def definition(kind, task):
    if kind == "formula":
        fixed = {"formula": "x"} if task is Task.REGRESSION else {"probabilities": {"no": 0.4, "yes": 0.6}}
        return {"kind": kind, **fixed}
    return {"kind": kind, **SMALL.get(kind, {})}


def request(kind, task, analysis="risk", **more):
    population = {None: PLANE, Task.REGRESSION: SINE, Task.CLASSIFICATION: RAMP}[task]
    body = {
        "population": population,
        "estimator": definition(kind, task),
        "sample": {"n": 14},
        "integration_points": 320,
    }
    return {"analysis": analysis if task else "unsupervised", **body, **more}


def values(result):
    return {name: estimate["value"] for name, estimate in result["metrics"].items()}


@pytest.mark.parametrize(("kind", "task"), SUPERVISED + UNSUPERVISED)
def test_the_stored_request_gives_the_same_result_again(kind, task):
    first = finish(request(kind, task, seed=5))
    whole_numbers = json.loads(json.dumps(first.request), parse_float=lambda text: json.loads(text.removesuffix(".0")))
    assert run(whole_numbers) == first.result


@pytest.mark.parametrize(("kind", "task", "name"), ONE_FIT)
def test_a_sweep_point_equals_the_unswept_run(kind, task, name):
    body = request(kind, task) | ({"population": PLANE} if name == "n_features" else {})
    sweep = {"parameter": name, "values": SWEEPS.get(name, [2, 1, 2, 3] if task else [2, 1])}
    for point in run(body | {"sweep": sweep})["sweep"]["points"]:
        alone = run(body | {"estimator": body["estimator"] | {name: point["value"]}})
        for metric, estimate in alone["metrics"].items():
            swept = point["metrics"][metric]
            # A sweep can need sampled points where one of its values alone has an exact rule.
            slack = 0 if swept["method"] == estimate["method"] else 5 * swept["std_error"]
            assert swept["value"] == pytest.approx(estimate["value"], rel=1e-6, abs=1e-9 + slack), metric


@pytest.mark.parametrize(("kind", "task"), SUPERVISED)
def test_the_decomposition_adds_up_and_risk_is_not_below_the_irreducible_error(kind, task):
    found = values(run(request(kind, task, "bias_variance", replicates=4)))
    parts = ("bias_squared", "variance") if task is Task.REGRESSION else ("bias_effect", "variance_effect")
    assert found["irreducible_error"] + sum(found[part] for part in parts) == pytest.approx(found["population_risk"])
    assert found["population_risk"] >= found["irreducible_error"]


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("classes", [2, 3])
def test_renaming_classes_changes_no_prediction(kind, classes):
    x, y, at = labels(24, 1, classes)
    x, renamed = np.round(x, 1), np.roll(np.arange(classes), 1)
    small = estimator(**definition(kind, Task.CLASSIFICATION))
    assert_allclose(train(small, x, renamed[y]).predict(at)[..., renamed], train(small, x, y).predict(at), atol=1e-7)


@pytest.mark.parametrize(("kind", "task"), LEARNERS)
def test_a_replicate_does_not_depend_on_its_batch(kind, task):
    samples = [numbers(9, 1, seed) if task is Task.REGRESSION else labels(9, 1, 3, seed) for seed in range(4)]
    x, y, at = (np.array(part) for part in zip(*samples, strict=True))
    options = {}
    if task is Task.CLASSIFICATION:
        y[1], y[2], options = 1, 2 * (y[2] > 0), {"classes": 3}
    small = estimator(**definition(kind, task))
    together = train(small, x, y, **options).predict(at)
    for index in range(4):
        alone = train(small, x[index], y[index], replicates=[index], **options).predict(at[index])
        assert_allclose(together[index], alone[0], rtol=1e-7, atol=1e-9)
    if task is Task.CLASSIFICATION:
        assert_allclose(together.sum(-1), 1)
        assert_allclose(together[1, :, 0], [[0, 1, 0]] * 40, atol=1e-12)
        assert_allclose(together[2, :, 0, 1], 0, atol=1e-12)


@pytest.mark.parametrize(("kind", "task"), LEARNERS)
def test_the_fitted_values_are_the_predictions_at_the_training_rows(kind, task):
    x, y, _ = numbers(12, 1) if task is Task.REGRESSION else labels(12, 1)
    trained = train(estimator(**definition(kind, task)), x, y)
    assert_allclose(next(trained.training_chunks())[1], trained.predict(x), atol=1e-9)


def awkward(name, task):
    rng = np.random.default_rng(0)
    x = {
        "one row": lambda: np.array([[0.5]]),
        "two rows": lambda: np.array([[0.5], [0.7]]),
        "only a constant column": lambda: np.full((8, 1), 0.1),
        "a constant column": lambda: np.column_stack([rng.random(8), np.full(8, 0.1)]),
        "duplicate rows": lambda: np.repeat(rng.random((2, 1)), 4, axis=0),
        "duplicate columns": lambda: np.repeat(rng.random((8, 1)), 2, axis=1),
        "more features than rows": lambda: rng.random((6, 9)),
        "huge units": lambda: 1e60 * rng.random((8, 1)),
        "tiny units": lambda: 1e-60 * rng.random((8, 1)),
    }.get(name, lambda: rng.random((8, 1)))()
    y = [0] * len(x) if name == "one response" else [index % 3 for index in range(len(x))]
    rows = [{f"x{j}": value for j, value in enumerate(row)} for row in x.tolist()]
    if name == "categories":
        rows = [row | {"g": "aabbbaac"[index], "h": "same"} for index, row in enumerate(rows)]
    responses = [{} if task is None else {"y": float(each) if task is Task.REGRESSION else "abc"[each]} for each in y]
    return [row | response for row, response in zip(rows, responses, strict=True)]


AWKWARD = [
    "one row",
    "two rows",
    "one response",
    "only a constant column",
    "a constant column",
    "duplicate rows",
    "duplicate columns",
    "more features than rows",
    "categories",
    "huge units",
    "tiny units",
]


@pytest.mark.parametrize(("kind", "task"), LEARNERS + UNSUPERVISED)
@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_sample_gets_a_finite_answer_or_a_refusal_before_computing(kind, task, name):
    body = {"estimator": definition(kind, task), "sample": {"rows": awkward(name, task)}}
    body |= {"analysis": "risk" if task else "unsupervised"}
    if task is Task.CLASSIFICATION and CLASSES[kind].probabilistic:
        body["loss"] = "brier"
    try:
        prepare(body)
    except Refusal:
        assert all(pointer.startswith(("/estimator", "/sample")) for pointer in refusal(body))
    else:
        risk = values(run(body))["empirical_risk"]
        assert 0 <= risk <= (4 if task else np.inf)
        assert risk < 1e-12 or not task or name not in ("one row", "one response")


@pytest.mark.parametrize(("kind", "task"), LEARNERS)
def test_a_sample_of_two_rows_from_a_population_with_categories_is_never_dropped(kind, task):
    group = {"name": "g", "distribution": "categorical", "levels": ["a", "b", "c"], "probabilities": [0.6, 0.3, 0.1]}
    body = request(kind, task, "bias_variance", replicates=12, sample={"n": 2})
    body["population"] = body["population"] | {"features": [UNIT, group]}
    if kind in ("smoothing_spline", "interpolator"):
        assert list(refusal(body)) == ["/estimator/features"]
    else:
        result = run(body)
        assert result["replicates"] == 12
        assert np.isfinite(values(result)["population_risk"])


@pytest.mark.parametrize("kind", [kind for kind, task in LEARNERS if task is Task.REGRESSION])
def test_the_defaults_learn_from_data_in_raw_units(kind):
    x = np.linspace(1.7e9, 1.8e9, 40)
    y, at = 1e5 + (x - 1.7e9) * 1e-3, x[5:-5, None] + 1e5
    error = np.square(train(estimator(kind), x, y).predict(at).ravel() - y[5:-5]).mean()
    assert error < 0.02 * y.var() or kind == "constant"


@pytest.mark.parametrize("kind", [kind for kind in CLASSIFIERS if kind != "constant"])
def test_the_defaults_classify_data_in_raw_units(kind):
    x, y = np.linspace(1.7e9, 1.8e9, 40), np.arange(40) // 20
    assert train(estimator(kind), x, y).predict(x[[5, 12, 27, 34], None]).argmax(-1).ravel().tolist() == [0, 0, 1, 1]


VARIED = [
    estimator(kind, standardize=standardize, **{"thin_plate_spline": {"smoothing": 0.5}}.get(kind, {}))
    for kind, task in LEARNERS
    for standardize in (False, True)
    if task is Task.REGRESSION
]


@pytest.mark.parametrize("chosen", [each for each in VARIED if each.leaves_one_out], ids=lambda each: each.kind)
@pytest.mark.parametrize("sample", ["plain", "repeats and a category", "wide"])
def test_leaving_one_out_is_the_same_as_refitting(chosen, sample):
    x, y, _ = numbers(16, 20 if sample == "wide" else 2)
    options = {}
    if sample == "repeats and a category":
        x, options = np.column_stack([np.round(x[:, 0]), [2] + [0, 1, 1] * 5]), {"levels": {1: 3}}
    quick = np.concatenate([each for _, each in train(chosen, x, y, **options).leave_one_out_chunks()], axis=1).ravel()
    others = np.array([np.delete(np.arange(16), row) for row in range(16)])
    refits = train(chosen, x[others], y[others], **options).predict(x[:, None]).ravel()
    assert_allclose(np.where(np.isnan(quick), refits, quick), refits, atol=1e-8)
    assert sample == "wide" or np.isnan(quick).sum() <= 3


def test_the_table_of_methods_describes_every_parameter():
    methods = {method.kind: method for method in describe_methods()}
    assert all(each.description and each.type for method in methods.values() for each in method.parameters)
    assert all(name in CLASSES[kind].sweepable() for kind in methods for name in CLASSES[kind].one_fit)
    k = next(each for each in methods["knn"].parameters if each.name == "k")
    assert (k.type, k.default, k.larger_is, k.one_fit) == ("integer", 5, "less flexible", True)


def test_reading_a_request_does_not_import_scikit_learn():
    program = "import sys, truerisk.core.methods as m; m.describe_methods(); sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
