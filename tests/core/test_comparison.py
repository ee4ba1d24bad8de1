import math

import numpy as np
import pytest

from tests.core.requests import SINE, assert_covers, draw, finish
from truerisk.core.comparison import compare

NOISE = SINE | {"mean": 3, "noise": {"sd": 2}}
ROWS = draw(SINE, 60)


def knn(k, **more):
    body = {"analysis": "bias_variance", "population": NOISE, "estimator": {"kind": "knn", "k": k}, "sample": {"n": 50}}
    return finish(body | more, run_id=f"k{k}")


def on_rows(formula, analysis="cross_validation", rows=ROWS, **more):
    estimator = {"kind": "formula", "formula": formula}
    return finish({"analysis": analysis, "estimator": estimator, "sample": {"rows": rows}, **more}, run_id=formula)


def test_paired_runs_get_the_smaller_paired_error():
    paired, apart = compare([knn(9), knn(10), knn(2)]), compare([knn(9), knn(10, seed=1)])
    assert (paired.comparable, paired.paired, paired.conditional_on_sample) == (True, True, False)
    assert (paired.ranking, paired.differing_inputs) == (["k10", "k9", "k2"], ["estimator"])
    assert paired.runs[1].inputs == {"/estimator/k": 10}
    assert (apart.comparable, apart.paired) == (True, False)
    near, far = (each.differences[0].metrics["population_risk"] for each in (paired, apart))
    assert_covers(near, 4 / 10 - 4 / 9)
    assert_covers(far, 4 / 10 - 4 / 9)
    assert near["std_error"] < far["std_error"] / 2
    assert paired.differences[0].metrics["irreducible_error"] == {"value": 0, "std_error": 0, "method": "exact"}


def test_runs_with_more_replicates_stay_paired():
    difference = compare([knn(9), knn(10, replicates=2100)]).differences[0]
    assert difference.paired
    assert_covers(difference.metrics["variance"], 4 / 10 - 4 / 9)


@pytest.mark.parametrize(
    ("metric", "more"), [("cv_risk", {}), ("test_risk", {"analysis": "risk", "test": {"rows": ROWS}})]
)
def test_on_the_same_rows_the_error_is_that_of_the_rows_differences(metric, more):
    comparison = compare([on_rows("0", **more), on_rows("1 - 2*x", **more)])
    gaps = np.array([(row["y"] - 1 + 2 * row["x"]) ** 2 - row["y"] ** 2 for row in ROWS])
    expected = {"value": gaps.mean(), "std_error": gaps.std(ddof=1) / math.sqrt(60), "method": "resampling"}
    assert comparison.differences[0].metrics[metric] == pytest.approx(expected)
    assert (comparison.paired, comparison.conditional_on_sample, comparison.ranked_by) == (True, True, metric)


def test_other_folds_are_not_paired_but_leave_one_out_ignores_the_seed():
    assert not compare([on_rows("0"), on_rows("1", seed=1)]).paired
    assert compare([on_rows("0", folds="loo"), on_rows("1", folds="loo", seed=1)]).paired


def test_equal_sweeps_are_compared_point_by_point():
    curve = {"sweep": {"parameter": "n", "values": [10, 20]}}
    points = compare([knn(4, **curve), knn(5, **curve)]).differences[0].points
    assert [point.value for point in points] == [10, 20]
    assert points[0].metrics["population_risk"] == pytest.approx(
        compare([knn(4, sample={"n": 10}), knn(5, sample={"n": 10})]).differences[0].metrics["population_risk"]
    )


def test_runs_on_different_problems_are_not_ranked():
    for runs in ([knn(5), knn(5, population=SINE)], [on_rows("0"), on_rows("0", rows=ROWS[1:])]):
        comparison = compare(runs)
        assert (comparison.comparable, comparison.ranking, comparison.differences) == (False, None, [])
        assert [run.metrics for run in comparison.runs] == [run.result["metrics"] for run in runs]
    assert compare([knn(5), knn(6, population=NOISE | {"description": "Only noise."})]).comparable


def test_a_difference_from_a_risk_with_no_error_bar_has_none():
    wild = knn(1, analysis="risk", estimator={"kind": "formula", "formula": "1/x"})
    difference = compare([knn(5, analysis="risk"), wild]).differences[0].metrics["population_risk"]
    assert difference["std_error"] is None
    assert "diverge" in difference["note"]


def test_widened_error_bars_still_cancel_between_nearly_equal_methods():
    line = {"population": SINE | {"mean": "x"}, "sample": {"n": 8}}
    runs = [knn(1, **line, estimator={"kind": "ridge", "alpha": alpha}) for alpha in (1e-6, 1e-5)]
    for name in ("population_risk", "bias_squared", "variance", "median_risk"):
        own = runs[0].result["metrics"][name]["std_error"]
        assert compare(runs).differences[0].metrics[name]["std_error"] < own / 20
