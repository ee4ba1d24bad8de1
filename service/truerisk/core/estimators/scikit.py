"""Estimators that scikit-learn fits.

scikit-learn takes a second to import and the API process never fits, so every module imports it where it is used.
"""

import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from truerisk.core.estimators.base import Cost, Incident, Shape
from truerisk.core.estimators.replicates import Model, ReplicateEstimator, Rows
from truerisk.core.layout import Task
from truerisk.core.table import Array

NOT_CONVERGED = Incident("The solver reached its limit of iterations before it converged; the fit is where it stopped.")


@contextmanager
def unchecked() -> Iterator[list[warnings.WarningMessage]]:
    """Skip scikit-learn's checks of what the request's own checks have passed, and collect its warnings."""
    from sklearn import config_context

    with config_context(assume_finite=True, skip_parameter_validation=True):  # noqa: SIM117
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert caught is not None
            yield caught


@dataclass(eq=False)
class ScikitLearnModel(Model):
    trained: Any
    task: Task

    def predict(self, x: Array) -> Array:
        if self.task is Task.REGRESSION:
            return self.trained.predict(x)[:, None, None]
        return self.trained.predict_proba(x)[:, None]


class ScikitLearnEstimator(ReplicateEstimator):
    """An estimator that only has to say which scikit-learn model it is."""

    @abstractmethod
    def build(self, task: Task, seed: int) -> Any:
        """The unfitted model."""

    def cost(self, shape: Shape) -> Cost:
        return Cost(fit=2e-3 + 1e-6 * shape.n * shape.inputs.width, predict=1e-6)

    def train(self, rows: Rows, **settings: Any) -> ScikitLearnModel:
        """Fit the model, with any `settings` that depend on the rows."""
        from sklearn.exceptions import ConvergenceWarning

        model = self.build(rows.task, rows.seed)
        vars(model).update(settings)
        with unchecked() as caught:
            model.fit(rows.x, rows.target)
        stopped = any(issubclass(each.category, ConvergenceWarning) for each in caught)
        return ScikitLearnModel(model, rows.task, incidents={NOT_CONVERGED: stopped})

    def fit_rows(self, rows: Rows, variants: Sequence[Self]) -> Model:
        return self.train(rows)
