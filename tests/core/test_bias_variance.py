import itertools
import math

import numpy as np
import pytest
from scipy.stats import binom

from tests.core.requests import RAMP, SINE, assert_covers, assert_exact, draw, prepare, refusal, run

CELLS = {0: {"a": 0.3, "b": 0.15, "c": 0.05}, 1: {"a": 0.05, "b": 0.1, "c": 0.35}}
THREE_CLASSES = {
    "kind": "table",
    "rows": [{"x": x, "y": y, "probability": p} for x, cell in CELLS.items() for y, p in cell.items()],
}


def replicated(population, estimator, n, **more):
    return {"analysis": "bias_variance", "population": population, "estimator": estimator, "sample": {"n": n}, **more}


def values(metrics):
    return {name: estimate["value"] for name, estimate in metrics.items()}


def test_zero_one_terms_match_an_enumeration_of_all_samples():
    shares = {y: sum(cell[y] for cell in CELLS.values()) for y in "abc"}
    votes = dict.fromkeys("abc", 0.0)
    for sample in itertools.product("abc", repeat=3):
        winners = [y for y in "abc" if sample.count(y) == max(map(sample.count, "abc"))]
        for y in winners:
            votes[y] += math.prod(shares[each] for each in sample) / len(winners)
    result = run(replicated(THREE_CLASSES, {"kind": "constant"}, 3, replicates=20_000, at=[{"x": 0}]))
    metrics, risk = result["metrics"], sum(votes[y] * (1 - shares[y]) for y in "abc")
    assert_exact(metrics["irreducible_error"], 0.35)
    assert_covers(metrics["population_risk"], risk, most_error=0.001)
    assert_covers(metrics["bias_effect"], 0.6 - 0.35)
    assert_covers(metrics["variance_effect"], risk - 0.6, most_error=0.001)
    assert_covers(metrics["bias_rate"], 0.5)
    assert_covers(metrics["variance_rate"], 1 - votes["c"], most_error=0.006)
    # Where the main prediction is the worst class, any other fit does better.
    expected = sum(votes[y] * (CELLS[0]["c"] - CELLS[0][y]) / 0.5 for y in "abc")
    assert_covers(result["at"][0]["metrics"]["variance_effect"], expected, most_error=0.005)
    assert expected < 0
    assert result["at"][0]["prediction"] == "c"


def test_log_terms_match_the_binomial_sum():
    coin = {"kind": "table", "rows": [{"x": 0, "y": "a", "probability": 0.6}, {"x": 0, "y": "b", "probability": 0.4}]}
    counts = np.arange(1, 60)
    logs = binom.pmf(counts, 60, 0.6) @ np.log([counts / 60, 1 - counts / 60]).T
    truth = np.array([0.6, 0.4])
    metrics = run(replicated(coin, {"kind": "constant"}, 60, loss="log", replicates=2000))["metrics"]
    assert_covers(metrics["population_risk"], -truth @ logs, most_error=0.001)
    assert_covers(metrics["variance_effect"], -np.logaddexp(*logs), most_error=0.001)


def test_squared_bias_is_corrected_for_the_number_of_replicates():
    """The plug-in estimate would be variance / replicates = 1, where the truth is 0."""
    body = replicated({**SINE, "mean": 1, "noise": {"sd": 2}}, {"kind": "knn", "k": 1}, 50, replicates=4)
    found = [run(body | {"seed": seed})["metrics"]["bias_squared"]["value"] for seed in range(20)]
    assert min(found) >= 0
    assert np.mean(found) < 0.5


@pytest.mark.parametrize("replicates", [2, 3, 7, 41, 2500])
@pytest.mark.parametrize(
    ("population", "loss"), [(SINE, "squared"), (RAMP, "brier"), (RAMP, "zero_one"), (RAMP, "log")]
)
def test_terms_add_up_with_any_number_of_replicates(population, loss, replicates):
    body = replicated(population, {"kind": "constant"}, 60, loss=loss, replicates=replicates, at={"grid": 3})
    result = run(body)
    terms = ("bias_squared", "variance") if loss in ("squared", "brier") else ("bias_effect", "variance_effect")
    for metrics in (result["metrics"], *(at["metrics"] for at in result["at"])):
        found = values(metrics)
        assert found["population_risk"] == pytest.approx(sum(found[name] for name in ("irreducible_error", *terms)))
        assert found[terms[0]] >= 0
        assert (metrics["population_risk"]["std_error"] is None) == (replicates < 4)
    assert len(result["at"][0]["predictions"]) == min(replicates, 20)


def test_the_first_replicate_is_the_sample_of_a_risk_run():
    at = [{"x": 0.3}]
    listed = run(replicated(SINE, {"kind": "knn"}, 30, at=at, seed=5))["at"][0]["predictions"]
    alone = run(replicated(SINE, {"kind": "knn"}, 30, at=at, seed=5) | {"analysis": "risk"})["at"][0]["prediction"]
    assert listed[0] == pytest.approx(alone)
    assert run(replicated(SINE, {"kind": "knn"}, 30, at=at, seed=5, replicates=20))["at"][0]["predictions"] == listed


def test_a_fixed_design_has_the_variance_of_its_hat_matrix():
    design = np.array([[1, row["x"]] for row in draw(SINE, 6)])
    result = run(replicated(SINE, {"kind": "linear"}, 6, redraw="noise", replicates=2000))
    expected = 0.09 * np.trace(np.linalg.solve(design.T @ design, [[1, 1 / 2], [1 / 2, 1 / 3]]))
    assert_covers(result["metrics"]["variance"], expected, most_error=0.05 * expected)


@pytest.mark.parametrize(("population", "variance"), [(SINE, "variance"), (RAMP, "variance_effect")])
def test_a_predictor_that_learns_nothing_has_no_variance(population, variance):
    metrics = run(replicated(population, {"kind": "bayes"}, 5, replicates=40))["metrics"]
    assert_exact(metrics[variance], 0)
    assert (
        metrics["population_risk"]["value"] == metrics["irreducible_error"]["value"] == metrics["median_risk"]["value"]
    )


def test_an_average_that_does_not_settle_points_to_the_median():
    sweep = {"parameter": "degree", "values": [3, 20]}
    low, high = run(replicated(SINE, {"kind": "polynomial"}, 100, sweep=sweep))["sweep"]["points"]
    assert all(estimate["std_error"] is not None for estimate in low["metrics"].values())
    for name in ("population_risk", "bias_squared", "variance"):
        assert high["metrics"][name]["std_error"] is None
        assert "median_risk" in high["metrics"][name]["note"]
    assert 0.09 < high["metrics"]["median_risk"]["value"] < 1
    assert high["metrics"]["median_risk"]["std_error"] > 0


def test_replicates_that_all_agree_still_get_an_error_bar():
    rare = {"kind": "table", "rows": [{"x": 0, "y": "a", "probability": 0.7}, {"x": 0, "y": "b", "probability": 0.3}]}
    estimate = run(replicated(rare, {"kind": "constant"}, 201))["metrics"]["population_risk"]
    assert_covers(estimate, 0.3 + 0.4 * binom.cdf(100, 201, 0.7))
    assert estimate["std_error"] > 0


def test_blocks_give_one_result_in_any_order_and_process():
    body = replicated(RAMP, {"kind": "knn"}, 20, replicates=50)
    study = prepare(body)
    backwards = [prepare(body).compute(block) for block in reversed(range(study.blocks))]
    assert study.combine(backwards[::-1]).result == run(body)


def test_without_a_population_the_mean_has_the_bootstraps_variance():
    rows = draw(SINE, 400)
    spread = np.var([row["y"] for row in rows])
    body = {"analysis": "bias_variance", "estimator": {"kind": "constant"}, "sample": {"rows": rows}}
    result = run(body | {"replicates": 2000, "at": [{"x": 0.5}]})
    found = values(result["metrics"])
    assert set(found) == {"test_risk", "bias_squared_plus_noise", "variance"}
    assert found["variance"] == pytest.approx(spread / 400, rel=0.2)
    assert found["bias_squared_plus_noise"] == pytest.approx(spread * (400 / 399) ** 2, rel=0.002)
    assert found["test_risk"] == pytest.approx(found["bias_squared_plus_noise"] + found["variance"])
    assert len(result["at"][0]["predictions"]) == 20


def test_without_a_population_no_fit_is_judged_on_a_row_that_it_saw():
    rows = [{"x": x, "y": "ab"[x % 2]} for x in range(60)]
    result = run({"analysis": "bias_variance", "estimator": {"kind": "knn", "k": 1}, "sample": {"rows": rows}})
    assert result["metrics"]["test_risk"]["value"] > 0.8
    assert_covers(result["metrics"]["bias_squared_plus_noise"], 1)


@pytest.mark.parametrize(
    ("change", "pointer"),
    [
        ({"replicates": 1}, "/replicates"),
        ({"replicates": 10**7}, "/replicates"),
        ({"replicates": 10**6, "sample": {"n": 10**6}}, "/replicates"),
        ({"sample": {"rows": [{"x": 0, "y": 0}]}}, "/sample"),
        ({"population": THREE_CLASSES, "at": [{"x": 0.5}]}, "/at"),
        ({"population": None, "redraw": "noise", "sample": {"rows": [{"x": 0}]}}, "/redraw"),
    ],
)
def test_refusals(change, pointer):
    assert list(refusal(replicated(SINE, {"kind": "constant"}, 10) | change)) == [pointer]


def test_a_rare_group_that_every_replicate_misses_is_within_the_error_bar():
    rows = [{"x": 0, "y": 0, "probability": 0.99999}, {"x": 1, "y": 100, "probability": 0.00001}]
    result = run(replicated({"kind": "table", "rows": rows}, {"kind": "constant"}, 2))
    assert_covers(result["metrics"]["population_risk"], 1.5 * 100**2 * 0.00001 * 0.99999)
