"""docs/estimators.md against the classes."""

import re
from pathlib import Path
from typing import Any, Literal

import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from tests.core.estimators.fitting import labels, numbers, train
from truerisk.core.definition import Count
from truerisk.core.estimators import base
from truerisk.core.estimators.scikit import ScikitLearnEstimator
from truerisk.core.layout import Task
from truerisk.core.methods import describe_methods

DOCS = Path(__file__).parents[3] / "docs"
PAGE, ARCHITECTURE = ((DOCS / name).read_text(encoding="utf-8") for name in ("estimators.md", "architecture.md"))


@pytest.mark.parametrize("method", describe_methods(), ids=lambda method: method.kind)
def test_each_kind_has_a_row_and_its_section_gives_every_parameter_and_numeric_default(method):
    section = next(section for section in PAGE.split("\n## ") if f"\n| `{method.kind}` |" in section)
    for each in method.parameters:
        assert f"`{each.name}`" in (PAGE if each.name in ("features", "standardize") else section)
        assert f"**`{each.name}`**" in section or not each.one_fit
        if type(each.default) in (int, float):
            assert each.default in map(float, re.findall(rf"`{each.name}`\**\s\(([\d.e-]+)\)", section))


@pytest.mark.parametrize("classes", [0, 3])
def test_the_example_of_a_new_estimator_works(classes):
    names = vars(base) | {each.__name__: each for each in (ScikitLearnEstimator, Task, Any)}
    names |= {"Count": Count, "Literal": Literal}
    exec(re.search(r"```python\n(.*?)```", ARCHITECTURE, re.DOTALL)[1], names)
    x, y, at = labels() if classes else numbers()
    y[:classes] = range(classes)
    trained = train(names["ExtraTrees"](kind="extra_trees"), x, y)
    oracle = (ExtraTreesClassifier if classes else ExtraTreesRegressor)(20, random_state=trained.batch.seeds()[0])
    oracle.fit(x, y)
    assert_allclose(trained.predict(at).squeeze(), oracle.predict_proba(at) if classes else oracle.predict(at))
