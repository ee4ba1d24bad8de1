"""The least flexible learner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from truerisk.core.degree import Degree
from truerisk.core.estimators.base import Batch, Estimator, Fit, Shape, Traits, kind_field
from truerisk.core.table import Array


@dataclass(frozen=True, eq=False)
class ConstantFit(Fit):
    y: Array
    mean: Array

    def predict(self, x: Array) -> Array:
        return np.repeat(self.mean[:, None], x.shape[1], axis=1)

    def leave_one_out(self, x: Array, rows: slice) -> Array:
        return (self.mean + (self.mean - self.y[:, rows]) / (self.y.shape[1] - 1))[:, :, None]


class Constant(Estimator):
    """Predicts the sample's mean, or its class shares, everywhere."""

    traits = Traits("Sample mean", parametric=True, flexibility="none", interpretability="high")

    kind: Literal["constant"] = kind_field()

    @property
    def leaves_one_out(self) -> bool:
        return True

    def fit_degree(self, shape: Shape) -> Degree:
        return Degree()

    def fit(self, batch: Batch, variants: Sequence[Self]) -> Fit:
        return ConstantFit(batch.y, batch.y.mean(1, keepdims=True))
