"""What classifiers share: probabilities from scores, and the rule for classes that a sample lacks."""

from typing import Any

import numpy as np

from truerisk.core.estimators.base import Batch, Incident
from truerisk.core.layout import Task
from truerisk.core.losses import largest
from truerisk.core.table import Array

ONE_CLASS = Incident("The training rows hold one class only, so the fit predicts it everywhere.")
ABSENT_CLASS = Incident("The training rows lack a class, so the fit gives it probability 0.")
# A probability that underflowed to 0 would make a finite log loss infinite.
_LOWEST_LOG = -700.0


def softmax(scores: Array) -> Array:
    """Probabilities `[..., class]` proportional to exp(score). Only a score of −∞ gives exactly 0."""
    shares = np.subtract(np.moveaxis(scores, -1, 0), largest(scores), order="C")
    if shares.min(initial=0) < _LOWEST_LOG:
        np.maximum(shares, _LOWEST_LOG, out=shares, where=shares > -np.inf)
    np.exp(shares, out=shares)
    shares /= shares.sum(0)
    return np.moveaxis(shares, 0, -1)


def absences(y: Array) -> dict[Incident, Any]:
    """The incidents of class indicators `[replicate, row, class]`."""
    present = y.any(1).sum(1, keepdims=True)
    return {ONE_CLASS: present == 1, ABSENT_CLASS: (present > 1) & (present < y.shape[2])}


def absences_if_classes(batch: Batch) -> dict[Incident, Any]:
    return absences(batch.y) if batch.task is Task.CLASSIFICATION else {}
