import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.core.requests import RAMP, SINE, draw, prepare, refusal, run
from truerisk.core.splitting import folds_of

PLANE = {
    "kind": "regression",
    "features": [{"name": "u", "distribution": "normal", "sd": 100}, {"name": "v", "distribution": "lognormal"}],
    "mean": "u/100 + v",
    "noise": {"sd": 1},
}


def validated(rows, estimator, **more):
    return {"analysis": "cross_validation", "estimator": estimator, "sample": {"rows": rows}, **more}


def folds(body):
    setting = prepare(body).stages[0].setting
    return folds_of(setting.sample(), setting.layout, setting.seed, body["folds"])


@pytest.mark.parametrize(("n", "count"), [(43, 5), (43, "loo"), (43, 43), (2503, 3)])
@pytest.mark.parametrize(
    ("estimator", "model"),
    [
        ({"kind": "linear"}, LinearRegression()),
        ({"kind": "knn", "k": 3, "standardize": True}, make_pipeline(StandardScaler(), KNeighborsRegressor(3))),
    ],
)
def test_risk_and_its_error_agree_with_scikit_learn_on_the_same_folds(estimator, model, n, count):
    rows = draw(PLANE, n)
    body = validated(rows, estimator, folds=count)
    x, y = [[row["u"], row["v"]] for row in rows], np.array([row["y"] for row in rows])
    splits = LeaveOneOut() if count == "loo" else PredefinedSplit(folds(body))
    losses = (cross_val_predict(model, x, y, cv=splits) - y) ** 2
    expected = {"value": losses.mean(), "std_error": losses.std(ddof=1) / n**0.5, "method": "resampling"}
    assert run(body)["metrics"]["cv_risk"] == pytest.approx(expected)


def test_folds_are_stratified_and_ignore_the_names_of_classes():
    rows = [{"x": x, "y": "rare" if x < 5 else "common"} for x in range(50)]
    dealt = folds(validated(rows, {"kind": "knn"}, folds=5))
    assert sorted(dealt[:5]) == [0, 1, 2, 3, 4]
    assert np.bincount(dealt).tolist() == [10] * 5
    renamed = [row | {"y": row["y"].replace("rare", "a")} for row in rows]
    assert (folds(validated(renamed, {"kind": "knn"}, folds=5)) == dealt).all()


@pytest.mark.parametrize(("kind", "parameter", "simplest"), [("knn", "k", max), ("polynomial", "degree", min)])
def test_one_se_is_the_least_flexible_value_within_an_error_of_the_best(kind, parameter, simplest):
    result = run(validated(draw(SINE, 80), {"kind": kind}, sweep={"parameter": parameter, "values": [*range(1, 16)]}))
    risks = {point["value"]: point["metrics"]["cv_risk"] for point in result["sweep"]["points"]}
    best = min(risks, key=lambda value: risks[value]["value"])
    near = [value for value in risks if risks[value]["value"] <= risks[best]["value"] + risks[best]["std_error"]]
    assert (result["sweep"]["best"], result["sweep"]["one_se"]) == (best, simplest(near))
    assert any("optimistic" in note for note in result["notes"])


def test_the_true_risk_beside_it_is_that_of_the_whole_samples_fit():
    body = {"analysis": "cross_validation", "population": RAMP, "estimator": {"kind": "knn"}, "sample": {"n": 40}}
    assert run(body)["metrics"]["population_risk"] == run(body | {"analysis": "risk"})["metrics"]["population_risk"]


@pytest.mark.parametrize(("n", "count"), [(5, 10), (5, 1), (5, "all"), (1, "loo")])
def test_impossible_folds_are_refused(n, count):
    assert list(refusal(validated(draw(SINE, n), {"kind": "constant"}, folds=count))) == ["/folds"]


@pytest.mark.parametrize("count", [5, "loo"])
def test_the_held_out_confusion_counts_the_cross_validated_errors(count):
    result = run(validated(draw(RAMP, 60), {"kind": "knn", "k": 1}, folds=count))
    held_out = np.array(result["confusion"]["test"])
    assert held_out.sum(1).tolist() == np.diag(result["confusion"]["training"]).tolist()
    assert 1 - held_out.trace() / 60 == pytest.approx(result["metrics"]["cv_risk"]["value"])
