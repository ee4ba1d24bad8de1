import pytest

from tests.core.requests import RAMP, SINE, assert_exact, draw, finish, refusal, run

NOISY = SINE | {"noise": {"sd": "sigma"}}


def body(analysis="risk", **more):
    return {"analysis": analysis, "population": SINE, "estimator": {"kind": "knn"}, "sample": {"n": 30}, **more}


def sweep(parameter, *values):
    return {"parameter": parameter, "values": list(values)}


def flat(node, path=""):
    if isinstance(node, dict | list):
        items = node.items() if isinstance(node, dict) else enumerate(node)
        return {key: value for name, each in items for key, value in flat(each, f"{path}/{name}").items()}
    return {path: node}


@pytest.mark.parametrize("analysis", ["risk", "bias_variance", "cross_validation"])
@pytest.mark.parametrize(
    ("swept", "alone"),
    [
        ({"sweep": sweep("k", 9, 2, 4)}, {"estimator": {"kind": "knn", "k": 2}}),
        ({"sweep": sweep("k", 9, 2), "population": RAMP}, {"estimator": {"kind": "knn", "k": 2}, "population": RAMP}),
        ({"sweep": sweep("n", 40, 12), "sample": None}, {"sample": {"n": 12}}),
        ({"sweep": sweep("population.sigma", 1, 0.3), "population": NOISY}, {}),
    ],
)
def test_a_point_holds_what_the_run_without_a_sweep_holds(analysis, swept, alone):
    common = {"at": [{"x": 0.2}]} | ({"replicates": 10} if analysis == "bias_variance" else {})
    point = run(body(analysis, **common) | swept)["sweep"]["points"][1]
    expected = run(body(analysis, **common) | alone)
    assert point.pop("value") == swept["sweep"]["values"][1]
    assert flat(point | {"analysis": analysis}) == pytest.approx(flat(expected), abs=1e-8)


def test_the_headline_is_the_best_point_or_else_the_last():
    result = run(body(sweep=sweep("k", 30, 3, 29)))
    assert (result["sweep"]["best"], result["sweep"]["best_by"]) == (3, "population_risk")
    assert result["metrics"] == result["sweep"]["points"][1]["metrics"]
    result = run(body(population=NOISY, sweep=sweep("population.sigma", 0, 2)))
    assert result["sweep"]["best"] is None
    assert_exact(result["metrics"]["irreducible_error"], 4)
    assert run(body(population=None, sample={"rows": draw(SINE, 9)}, sweep=sweep("k", 1, 2)))["sweep"]["best"] is None


def test_a_learning_curve_on_given_rows_keeps_its_test_rows():
    given = body(population=None, sample={"rows": draw(SINE, 50)}, test={"fraction": 0.2})
    small, whole = run(given | {"sweep": sweep("n", 10, 40)})["sweep"]["points"]
    assert (small["sample"]["n"], small["test"]["n"]) == (10, 10)
    assert whole["metrics"] == run(given)["metrics"]


def test_the_resolved_request_gives_the_same_run_again():
    first = finish(body("bias_variance", population=RAMP, replicates=8, sweep=sweep("k", 1, 3.0)))
    assert (first.request["loss"], first.request["seed"]) == ("zero_one", 0)
    assert finish(first.request) == first


@pytest.mark.parametrize(
    ("change", "pointers"),
    [
        ({"sweep": sweep("k", 1, 31)}, ["/sweep/values/1"]),
        ({"sweep": sweep("k", 1, 2.5)}, ["/sweep/values/1"]),
        ({"sweep": sweep("degree", 1)}, ["/sweep/parameter"]),
        ({"sweep": sweep("k", *[1] * 2001)}, ["/sweep/values"]),
        ({"sweep": sweep("n", 10, 0)}, ["/sweep/values/1"]),
        ({"sweep": sweep("n", 10, 3)}, ["/estimator/k", "/sweep/values/1"]),
        ({"sweep": sweep("population.sigma", 1)}, ["/sweep/parameter"]),
        ({"sweep": sweep("population.sigma", 1, -1), "population": NOISY}, ["/population/noise/sd", "/sweep/values/1"]),
    ],
)
def test_a_refusal_points_at_the_value(change, pointers):
    assert list(refusal(body() | change)) == pointers
