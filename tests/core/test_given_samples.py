import numpy as np
import pytest

from tests.core.requests import RAMP, assert_covers, assert_exact, draw, refusal, run
from truerisk.core.table import Column, Table

NAN = np.nan
SURVEY = Table(
    (
        Column("id", np.arange(6.0), tuple("abcdef"), is_row_label=True),
        Column("Income", np.array([10, 20, 30, 40, 100, NAN])),
        Column("age", np.array([1.0, 2, 3, 4, 10, 6])),
        Column("region", np.array([0, 1, NAN, 1, 0, 2]), ("east", "north", "west")),
    )
)
TABLES = {"survey": SURVEY}


def on_survey(estimator, **sample):
    return {"analysis": "risk", "estimator": estimator, "sample": {"dataset": "survey", "target": "Income", **sample}}


def test_only_rows_that_lack_a_needed_value_are_left_out():
    everything = run(on_survey({"kind": "linear"}), TABLES)
    assert everything["sample"] == {"n": 4, "dropped": 2}
    assert any("'id'" in note for note in everything["notes"])
    assert any("'region' in 1" in note for note in everything["notes"])
    by_age = run(on_survey({"kind": "linear", "features": ["age", "age^2"]}, target="income"), TABLES)
    assert by_age["sample"] == {"n": 5, "dropped": 1}
    assert by_age["interpolates"]
    listed = on_survey({"kind": "linear", "features": ["age"]}, features=["age", "region"])
    assert run(listed, TABLES)["sample"] == everything["sample"]


def test_a_threshold_cuts_at_the_median_of_all_responses_whatever_the_features():
    threshold = {"cutoff": {"fraction_of_median": 0.7}, "classes": {"below": "poor", "above": "ok"}}
    result = run(on_survey({"kind": "constant"}, threshold=threshold), TABLES)
    assert result["confusion"]["classes"] == ["ok", "poor"]
    assert np.sum(result["confusion"]["training"], axis=1).tolist() == [2, 2]
    assert any("cut at 21," in note for note in result["notes"])


def test_a_task_turns_numbers_into_classes():
    rows = [{"x": x, "y": x // 2} for x in range(4)]
    body = {"analysis": "risk", "estimator": {"kind": "knn", "k": 1}, "at": [{"x": 9}]}
    assert run(body | {"sample": {"rows": rows, "task": "classification"}})["at"][0]["prediction"] == "1"


def test_an_unseen_level_is_a_blend_and_an_unseen_class_is_an_error():
    body = {"analysis": "risk", "estimator": {"kind": "linear"}}
    rows = [{"g": "a", "y": 0}, {"g": "a", "y": 0}, {"g": "c", "y": 4}]
    blended = run(body | {"sample": {"rows": rows}, "test": {"rows": [{"g": "b", "y": 0}, {"g": "c", "y": 4}]}})
    assert blended["metrics"]["test_risk"]["value"] == pytest.approx(2)
    assert any("'b'" in note for note in blended["notes"])
    rows = [{"x": 0, "y": "a"}, {"x": 1, "y": "c"}]
    missed = run(body | {"sample": {"rows": rows}, "test": {"rows": [{"x": 0, "y": "b"}, {"x": 1, "y": "c"}]}})
    assert missed["confusion"]["test"] == [[0, 0, 0], [1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("drawn", [False, True])
def test_a_held_out_fraction_is_stratified_and_never_trained_on(drawn):
    rows = draw(RAMP, 400)
    body = {"analysis": "risk", "estimator": {"kind": "knn", "k": 1}, "test": {"fraction": 0.25}}
    result = run(body | ({"population": RAMP, "sample": {"n": 400}} if drawn else {"sample": {"rows": rows}}))
    assert (result["sample"]["n"], result["test"]["n"]) == (300, 100)
    assert abs(sum(result["confusion"]["test"][0]) - sum(row["y"] == "no" for row in rows) / 4) < 1
    assert_exact(result["metrics"]["empirical_risk"], 0)
    assert_covers(result["metrics"]["test_risk"], 1 / 3, most_error=0.051)
    assert result["metrics"]["test_risk"]["value"] > 0


def test_nearest_neighbour_bounds_approach_their_limits_in_any_units():
    rows = [
        row | {"z": 1e6 * other["x"]} for row, other in zip(draw(RAMP, 8000), draw(RAMP, 8000, seed=1), strict=True)
    ]
    metrics = run({"analysis": "bayes_error", "sample": {"rows": rows}})["metrics"]
    assert_covers(metrics["bayes_error_upper"], 1 / 3, most_error=0.006)
    assert_covers(metrics["bayes_error_lower"], (1 - (1 / 3) ** 0.5) / 2, most_error=0.006)
    assert all("large-sample bound" in estimate["note"] for estimate in metrics.values())


@pytest.mark.parametrize(
    ("estimator", "sample", "pointer", "cause"),
    [
        ({}, {"target": None}, "/sample/target", "'age'"),
        ({}, {"features": ["age", "Income"]}, "/sample/features/1", "the response"),
        ({}, {"features": ["wage"]}, "/sample/features/0", "'region'"),
        ({}, {"target": "region", "task": "regression"}, "/sample/task", "holds text"),
        ({}, {"target": "region", "threshold": {"cutoff": 1}}, "/sample/threshold", "from numbers"),
        ({"features": ["age", "regoin"]}, {}, "/estimator/features/1", "'region'"),
        ({"features": ["log(age - 1)"]}, {}, "/estimator/features/0", "age = 1"),
        ({"kind": "bayes"}, {}, "/estimator/kind", "population"),
    ],
)
def test_a_refusal_names_the_column(estimator, sample, pointer, cause):
    assert cause in refusal(on_survey({"kind": "linear"} | estimator, **sample), TABLES)[pointer]
