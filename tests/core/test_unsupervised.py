"""Clusters and components, against scikit-learn, scipy and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pydantic import TypeAdapter
from scipy.cluster import hierarchy
from sklearn import cluster, decomposition
from sklearn.metrics import adjusted_rand_score

from benchmarks.in_process import prepare
from tests.core.frames import finish_on, named
from tests.core.requests import SINE, UNIT, assert_covers, assert_exact, finish, refusal, run
from truerisk.core.analyses.unsupervised import UnsupervisedResult
from truerisk.core.catalogue import POPULATIONS
from truerisk.core.evidence import Evidence

RNG = np.random.default_rng(0)
CLASSES = RNG.integers(3, size=120)
BLOBS = 4 * np.eye(3, 4)[CLASSES] + RNG.normal(size=(120, 4))
LOADINGS = np.array([[0.9, 0], [0.8, 0.1], [0.7, 0.2], [0.1, 0.7], [0, 0.6], [0.2, 0.8]])
SCORES = (RNG.normal(size=(400, 2)) @ LOADINGS.T + 0.5 * RNG.normal(size=(400, 6))) * [1, 2, 3, 1, 2, 3]
RESULT = TypeAdapter(UnsupervisedResult)


def learn(x, kind, sweep=None, **parameters):
    result = finish_on(named(x), "unsupervised", {"kind": kind, **parameters}, sweep=sweep).result
    assert RESULT.validate_python(result) == result
    return result


def risk(result):
    return result["metrics"]["empirical_risk"]["value"]


def loadings(result):
    return np.array([each["loadings"] for each in result["components"]])


def shares(result):
    return [each["variance_share"] for each in result["components"]]


def on(population, estimator, sample, **more):
    return {"analysis": "unsupervised", "population": population, "estimator": estimator, "sample": sample, **more}


def test_kmeans_finds_scikit_learns_clusters_with_centres_in_the_datas_units():
    x = 1e9 + BLOBS * [1, 10, 100, 1000]
    result, scaled = learn(x, "kmeans", k=3, standardize=True), (x - x.mean(0)) / x.std(0)
    labels = np.array(result["clusters"]["labels"])
    assert risk(result) <= 1.01 * cluster.KMeans(3, n_init=30, random_state=0).fit(scaled).inertia_ / len(x)
    means = np.array([scaled[labels == each].mean(0) for each in range(3)])
    assert risk(result) == pytest.approx(np.square(scaled - means[labels]).sum(1).mean())
    assert_allclose(result["clusters"]["centers"], means * x.std(0) + x.mean(0), rtol=1e-13)
    assert result["clusters"]["sizes"] == np.bincount(labels).tolist()
    assert list(dict.fromkeys(labels)) == [0, 1, 2]


@pytest.mark.parametrize("linkage", ["ward", "complete", "average", "single"])
def test_every_cut_of_one_tree_is_scikit_learns(linkage):
    result = learn(BLOBS, "hierarchical", {"parameter": "k", "values": [1, 2, 3, 17, 120]}, linkage=linkage)
    for point in result["sweep"]["points"]:
        expected = cluster.AgglomerativeClustering(point["value"], linkage=linkage).fit_predict(BLOBS)
        assert adjusted_rand_score(point["clusters"]["labels"], expected) == 1
        within = sum(BLOBS[expected == each].var(0).sum() * (expected == each).mean() for each in set(expected))
        assert risk(point) == pytest.approx(within)
    assert_allclose(result["clusters"]["heights"], hierarchy.linkage(BLOBS, linkage)[:, 2])


def test_repeated_rows_are_reported():
    x = np.array([[0.0], [0], [1], [1]])
    fewer, tied = learn(x, "kmeans", k=3), learn(x, "hierarchical", k=3)
    assert (fewer["clusters"]["sizes"], "fewer distinct rows" in fewer["notes"][0]) == ([2, 2], True)
    assert (sorted(tied["clusters"]["sizes"]), "tie" in tied["notes"][0]) == ([1, 1, 2], True)


def test_agreement_uses_the_rows_whose_class_is_known():
    rows = [
        {"a": a, "b": b, "y": "pqr"[each] if index % 5 else None}
        for index, ((a, b), each) in enumerate(zip(BLOBS[:, :2].tolist(), CLASSES, strict=True))
    ]
    body = {"analysis": "unsupervised", "estimator": {"kind": "kmeans", "k": 4}}
    result = run(body | {"sample": {"rows": [{"a": 1, "b": None, "y": "p"}, *rows]}})
    known, labels = np.arange(120) % 5 > 0, np.array(result["clusters"]["labels"])
    assert_exact(result["metrics"]["adjusted_rand_index"], adjusted_rand_score(labels[known], CLASSES[known]))
    assert (result["sample"], result["clusters"]["rows"]) == ({"n": 120, "dropped": 1}, list(range(1, 121)))
    assert "adjusted_rand_index" not in learn(BLOBS, "kmeans")["metrics"]


@pytest.mark.parametrize("x", [BLOBS, SCORES[:4], RNG.normal(size=(300, 70)), RNG.normal(size=(60, 70))])
def test_pca_is_scikit_learns(x):
    for point in learn(x, "pca", {"parameter": "n_components", "values": [3, 1]})["sweep"]["points"]:
        model = decomposition.PCA(point["value"], svd_solver="full").fit(x)
        assert_allclose(loadings(point), model.components_, atol=1e-9)
        assert_allclose(shares(point), model.explained_variance_ratio_)
        expected = np.square(x - model.inverse_transform(model.transform(x))).sum(1).mean()
        assert risk(point) == pytest.approx(expected, rel=1e-9)


def test_pca_keeps_a_small_variance_beside_a_huge_one():
    x = BLOBS[:, :2] * [1e9, 1e-2]
    residual = x[:, 1].var() * (1 - np.corrcoef(x.T)[0, 1] ** 2)
    assert risk(learn(x, "pca", n_components=1)) == pytest.approx(residual, rel=1e-8)
    assert sum(shares(learn(x, "pca"))) == pytest.approx(1)


@pytest.mark.parametrize("rotation", [None, "varimax"])
def test_factor_analysis_is_scikit_learns_run_to_convergence(rotation):
    x = (SCORES - SCORES.mean(0)) / SCORES.std(0) if rotation else SCORES
    model = decomposition.FactorAnalysis(2, tol=1e-11, max_iter=10_000, svd_method="lapack", rotation=rotation).fit(x)
    result = learn(x, "factor_analysis", n_components=2, rotation=rotation)
    expected = model.components_[np.argsort(-np.square(model.components_).sum(1))]
    assert_allclose(abs(loadings(result)), abs(expected), atol=2e-3)
    assert_allclose(result["uniquenesses"], model.noise_variance_, rtol=1e-4)
    assert_allclose(shares(result), np.square(loadings(result)).sum(1) / x.var(0).sum())
    rebuilt = model.transform(x) @ model.components_ + model.mean_
    assert risk(result) == pytest.approx(np.square(x - rebuilt).sum(1).mean(), rel=1e-4)
    assert result["notes"] == []


def test_too_many_factors_and_a_repeated_column_are_reported():
    assert any("too few features" in note for note in learn(SCORES, "factor_analysis", n_components=4)["notes"])
    assert any("Heywood" in note for note in learn(SCORES[:, [0, 0, 1, 2]], "factor_analysis")["notes"])


@pytest.mark.parametrize("kind", ["kmeans", "hierarchical"])
def test_population_distortion_of_clusters_on_the_interval(kind):
    sample = {"rows": [{"x": x} for x in (0.2, 0.3, 0.7, 0.8)]}
    assert_covers(run(on(SINE, {"kind": kind, "k": 2}, sample))["metrics"]["population_risk"], 1 / 48, 1e-5)
    assert_exact(run(on(SINE, {"kind": kind, "k": 1}, sample))["metrics"]["population_risk"], 1 / 12)


def test_population_distortion_of_a_projection_is_a_trace():
    features = [{"name": "x", "distribution": "normal", "count": 30, "sd": 2}]
    population = {"kind": "regression", "features": features, "correlation": 0.4, "mean": "0"}
    x = RNG.normal(size=(40, 30))
    sample = {"rows": [dict(zip(named(x), row, strict=True)) for row in x.tolist()]}
    result = run(on(population, {"kind": "pca"}, sample, sweep={"parameter": "n_components", "values": [1, 7, 30]}))
    moments = 4 * (0.4 + 0.6 * np.eye(30)) + np.outer(x.mean(0), x.mean(0))
    for point in result["sweep"]["points"]:
        left = np.eye(30) - loadings(point).T @ loadings(point)
        assert_exact(point["metrics"]["population_risk"], np.trace(left @ moments))


def picture(x, kind, **parameters):
    return Evidence.model_validate(finish_on(x, "unsupervised", {"kind": kind, **parameters}).evidence).pictures[0]


def test_the_evidence_holds_a_dendrogram_clusters_in_the_plane_and_a_scree():
    tree = picture(named(BLOBS) | {"y": CLASSES.astype(str)}, "hierarchical", k=3)
    merges, full = tree.more["merges"].copy(), hierarchy.linkage(BLOBS, "ward")
    assert hierarchy.is_valid_linkage(merges)
    assert_allclose(merges[:, 2], full[-39:, 2])
    branches = hierarchy.fcluster(merges, tree.more["cut"][0], "distance")
    assert sorted(np.bincount(branches, tree.more["branch_sizes"])[1:]) == sorted(np.bincount(tree.fitted))
    assert_allclose(tree.x, decomposition.PCA(2).fit_transform(BLOBS), atol=1e-9)
    assert_allclose(tree.more["centers"], [tree.x[tree.fitted == each].mean(0) for each in range(3)])
    assert tree.y.tolist() == CLASSES.tolist()
    scree = picture(named(BLOBS), "pca", n_components=1).more["variance_shares"]
    assert_allclose(scree, decomposition.PCA().fit(BLOBS).explained_variance_ratio_)
    assert_allclose(picture(named(BLOBS[:, :2]), "kmeans", standardize=True).x, BLOBS[:, :2])


def test_distortions_in_different_units_have_different_subjects():
    def subject(**estimator):
        return finish(on(SINE, estimator, {"n": 9})).evidence["subject"]

    assert subject(kind="pca") == subject(kind="kmeans") != subject(kind="kmeans", standardize=True)


def test_a_long_sweep_of_many_rows_leaves_out_its_labels():
    sweep = {"parameter": "k", "values": [1] * 501}
    result = run(on(SINE, {"kind": "hierarchical"}, {"n": 2000}, sweep=sweep))
    assert (result["clusters"]["labels"], result["clusters"]["sizes"]) == (None, [2000])


@pytest.mark.parametrize(
    ("estimator", "n", "pointer"),
    [
        ({"kind": "kmeans", "k": 5}, 4, "/estimator/k"),
        ({"kind": "hierarchical"}, 10_001, "/estimator/kind"),
        ({"kind": "pca", "n_components": 5}, 4, "/estimator/n_components"),
        ({"kind": "factor_analysis", "n_components": 101}, 500, "/estimator/n_components"),
        ({"kind": "kmeans", "k": 50_000}, 60_000, "/estimator"),
        ({"kind": "linear"}, 4, "/estimator/kind"),
    ],
)
def test_what_cannot_be_done_is_refused(estimator, n, pointer):
    wide = SINE | {"features": [UNIT | {"count": 100}], "mean": "0"}
    assert list(refusal(on(wide, estimator, {"n": n}))) == [pointer]


def test_kmeans_on_many_rows_keeps_the_best_start_of_all_blocks():
    body = {"analysis": "unsupervised", "estimator": {"kind": "kmeans", "k": 9, "n_init": 5}, "sample": {"n": 8000}}
    study = prepare(body | {"population": POPULATIONS["gaussian-mixture"]})
    found = [study.compute(block) for block in range(study.blocks)]
    risks = [each.measures["empirical_risk"].value[0] for each in found]
    assert len(risks) == 2
    assert risk(study.combine(found).result) == risk(study.combine(found[::-1]).result) == min(risks)
