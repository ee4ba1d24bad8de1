import pytest

from tests.core.requests import RAMP, SINE, finish, run
from tests.reports.varied import read_csv
from truerisk.core.comparison import compare
from truerisk.core.errors import Refusal
from truerisk.reports.tables import as_csv, comparison_csv, result_csv, tables_of

KNN = {"analysis": "risk", "population": SINE, "estimator": {"kind": "knn"}, "sample": {"n": 20}}


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1", "-1\n"])
def test_text_that_a_spreadsheet_would_run_stays_text(text):
    [row] = read_csv(as_csv([{text: text}]))
    [(heading, cell)] = row.items()
    assert heading == cell and cell.startswith("'") and cell.replace("'", "") == text


def test_so_does_text_after_a_semicolon_which_some_locales_split_by():
    assert read_csv(as_csv([{"x": "a;=1+1"}])) == [{"x": "a;'=1+1"}]


def test_numbers_and_plain_text_are_untouched():
    row = {"a": -1.5e-300, "b": -3, "c": "-1", "d": 'a-b, "c"\nd', "e": None}
    assert read_csv(as_csv([row])) == [{"a": "-1.5e-300", "b": "-3", "c": "-1", "d": row["d"], "e": ""}]


def test_only_text_beyond_ascii_gets_a_byte_order_mark():
    assert as_csv([{"x": "a"}]) == b"x\r\na\r\n"
    assert as_csv([{"x": "é"}]) == "\ufeffx\r\né\r\n".encode()


def test_a_sweep_has_a_row_for_each_value_with_every_digit():
    result = run(KNN | {"sweep": {"parameter": "k", "values": [3, 1]}})
    rows = read_csv(result_csv(result))
    assert [next(iter(row.items())) for row in rows] == [("k", "3"), ("k", "1")]
    for row, point in zip(rows, result["sweep"]["points"], strict=True):
        for name, estimate in point["metrics"].items():
            assert (float(row[name]), float(row[f"{name}_std_error"]), row[f"{name}_method"]) == tuple(
                estimate.values()
            )


def test_a_parameter_named_like_a_metric_keeps_its_own_column():
    estimator = {"kind": "formula", "formula": "empirical_risk", "parameters": {"empirical_risk": 0}}
    result = run(KNN | {"estimator": estimator, "sweep": {"parameter": "empirical_risk", "values": [-7]}})
    [row] = read_csv(result_csv(result))
    assert row["sweep.empirical_risk"] == "-7" and float(row["empirical_risk"]) > 0


def test_the_other_tables_are_chosen_by_name():
    result = run(KNN | {"population": RAMP, "at": [{"x": 0.25}]})
    assert tables_of(result) == ["metrics", "at", "confusion"]
    [row] = read_csv(result_csv(result, "at"))
    assert (row["point.x"], row["truth.yes"], row["prediction"]) == ("0.25", "0.25", result["at"][0]["prediction"])
    cell = read_csv(result_csv(result, "confusion"))[1]
    assert (cell["true"], cell["predicted"], float(cell["training"])) == (
        "no",
        "yes",
        result["confusion"]["training"][0][1],
    )
    with pytest.raises(Refusal, match="has no rules; its tables are 'metrics', 'at', 'confusion'"):
        result_csv(result, "rules")


def test_inference_gives_its_coefficients_first():
    result = run(KNN | {"analysis": "inference", "estimator": {"kind": "linear"}})
    slope, row = result["coefficients"][1], read_csv(result_csv(result))[1]
    assert row["name"] == "x" and float(row["estimate"]) == slope["estimate"] < 0
    assert [float(row["interval_low"]), float(row["interval_high"])] == slope["interval"]


def test_cluster_labels_keep_their_rows_places():
    rows = [{"x": x} for x in (0, None, 9, 1)]
    result = run({"analysis": "unsupervised", "estimator": {"kind": "kmeans", "k": 2}, "sample": {"rows": rows}})
    assert result_csv(result, "labels") == b"row,cluster\r\n0,0\r\n2,1\r\n3,0\r\n"
    assert result_csv(result, "clusters") == b"cluster,size,center.x\r\n0,2,0.5\r\n1,1,9.0\r\n"


def test_a_comparison_has_a_row_for_each_run():
    bodies = [KNN | {"estimator": {"kind": "knn", "k": k}, "name": f"={k}"} for k in (20, 3)]
    comparison = compare([finish(body, run_id=body["name"][1:]) for body in bodies])
    first, second = read_csv(comparison_csv(comparison))
    assert [(row["name"], row["rank"], row["/estimator/k"]) for row in (first, second)] == [
        ("'=20", "2", "20"),
        ("'=3", "1", "3"),
    ]
    assert first["difference.population_risk"] == ""
    assert (
        float(second["difference.population_risk"]) == comparison.differences[0].metrics["population_risk"]["value"] < 0
    )
