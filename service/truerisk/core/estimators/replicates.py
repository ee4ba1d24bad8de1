"""Estimators whose fit is a model for each replicate."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from truerisk.core.estimators.base import Batch, Estimator, Fit, Incident
from truerisk.core.estimators.classes import absences_if_classes
from truerisk.core.layout import Task
from truerisk.core.table import Array


@dataclass(frozen=True, eq=False)
class Rows:
    """One training sample: `x` `[row, column]` and `y` `[row, output]`.

    Its classes are those that it holds, in the order of their first rows, so that no fit can depend on their names.
    """

    x: Array
    y: Array
    task: Task
    seed: int

    @cached_property
    def target(self) -> NDArray[Any]:
        """The response as scikit-learn takes it: a number or a class's index for each row."""
        return self.y[:, 0] if self.task is Task.REGRESSION else self.y.argmax(1)


@dataclass(eq=False)
class Model(ABC):
    """One replicate's fit, at every value of a sweep."""

    # Each incident's mask over the sweep's values.
    incidents: dict[Incident, Any] = field(default_factory=dict, kw_only=True)

    @abstractmethod
    def predict(self, x: Array) -> Array:
        """What broadcasts to `[point, sweep value, output]`, at `x` `[point, column]`."""

    def leave_one_out(self, x: Array, rows: slice) -> Array:
        """As `Fit.leave_one_out`."""
        return np.full((len(x), 1, 1), np.nan)


class OnlyClass(Model):
    def predict(self, x: Array) -> Array:
        return np.ones((len(x), 1, 1))


@dataclass(frozen=True, eq=False)
class ReplicateFits(Fit):
    """A model for each replicate, and where each model's outputs stand among the layout's."""

    chunk_cells = 1 << 20

    batch: Batch
    models: Sequence[Model]
    outputs: Sequence[NDArray[np.intp]]
    values: int

    def _gather(self, points: int, answers: Any) -> Array:
        predictions = np.zeros((self.batch.y.shape[2], len(self.models), points, self.values))
        for index, (answer, outputs) in enumerate(zip(answers, self.outputs, strict=True)):
            predictions[outputs, index] = answer.transpose(2, 0, 1)
        return np.moveaxis(predictions, 0, -1)

    def predict(self, x: Array) -> Array:
        return self._gather(x.shape[1], (model.predict(x[index % len(x)]) for index, model in enumerate(self.models)))

    def leave_one_out(self, x: Array, rows: slice) -> Array:
        answers = (model.leave_one_out(own, rows) for model, own in zip(self.models, x, strict=True))
        return self._gather(x.shape[1], answers)

    def incidents(self) -> dict[Incident, Any]:
        found = absences_if_classes(self.batch)
        for index, model in enumerate(self.models):
            for incident, mask in model.incidents.items():
                found.setdefault(incident, np.zeros((len(self.models), self.values), dtype=bool))[index] = mask
        return found


class ModelsEstimator(Estimator):
    """An estimator that makes a `Model` of each sample, and sees only those with two classes or more, or a number."""

    @abstractmethod
    def fit_samples(self, samples: Sequence[Rows], variants: Sequence[Self]) -> list[Model]: ...

    def fit(self, batch: Batch, variants: Sequence[Self]) -> ReplicateFits:
        classes = batch.task is Task.CLASSIFICATION
        outputs = [y.argmax(1)[np.sort(y.argmax(0)[y.any(0)])] if classes else np.zeros(1, np.intp) for y in batch.y]
        samples = {
            index: Rows(batch.x[index], batch.y[index].take(held, axis=1), batch.task, seed)
            for index, (held, seed) in enumerate(zip(outputs, batch.seeds(), strict=True))
            if len(held) > 1 or not classes
        }
        models = dict(zip(samples, self.fit_samples([*samples.values()], variants), strict=True))
        return ReplicateFits(
            batch, [models.get(each, OnlyClass()) for each in range(len(outputs))], outputs, len(variants)
        )


class ReplicateEstimator(ModelsEstimator):
    """One that is written for one sample."""

    @abstractmethod
    def fit_rows(self, rows: Rows, variants: Sequence[Self]) -> Model: ...

    def fit_samples(self, samples: Sequence[Rows], variants: Sequence[Self]) -> list[Model]:
        return [self.fit_rows(rows, variants) for rows in samples]
