"""Each example teaches what its description says, and each built-in definition is what it claims to be."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from tests.core import lessons
from tests.core.requests import assert_covers, draw, prepare, run
from truerisk.core.catalogue import ESTIMATORS, EXAMPLES, POPULATIONS


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_small_and_teaches_its_lesson(name):
    request = lessons.resolved(name)
    assert prepare(request).seconds < 2
    getattr(lessons, name.replace("-", "_"))(run(request))


@pytest.mark.parametrize("name", POPULATIONS)
def test_a_built_in_population_is_described_and_can_be_drawn_from(name):
    assert POPULATIONS[name]["description"]
    assert len(draw(POPULATIONS[name], 3)) == 3


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_built_in_estimator_improves_on_a_constant(name):
    def training_risk(estimator, analysis):
        body = {"analysis": analysis, "estimator": estimator, "sample": {"rows": draw(POPULATIONS["noisy-sine"], 60)}}
        return run(body)["metrics"]["empirical_risk"]["value"]

    if ESTIMATORS[name]["kind"] == "pca":
        assert training_risk(ESTIMATORS[name], "unsupervised") < training_risk(
            {"kind": "kmeans", "k": 1}, "unsupervised"
        )
    else:
        assert training_risk(ESTIMATORS[name], "risk") < training_risk({"kind": "constant"}, "risk")


def test_twonorm_has_its_published_bayes_error():
    result = run({"analysis": "bayes_error", "population": POPULATIONS["twonorm"]})
    assert_covers(result["metrics"]["bayes_error"], stats.norm.cdf(-2), 0.001)


def test_the_vulnerable_are_those_below_60_percent_of_the_median_income():
    incomes = np.array([row["y"] for row in draw(POPULATIONS["income"], 20_000)])
    vulnerable = np.array([row["y"] == "vulnerable" for row in draw(POPULATIONS["economic-vulnerability"], 20_000)])
    assert incomes[vulnerable].max() < incomes[~vulnerable].min() == pytest.approx(0.6 * np.median(incomes), rel=0.02)


def test_importing_the_catalogue_does_not_import_numpy():
    program = "import sys, truerisk.core.catalogue; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
