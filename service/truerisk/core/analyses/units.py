"""Undoing `standardize`."""

import numpy as np

from truerisk.core.estimators.learner import Trained
from truerisk.core.table import Array


def units(trained: Trained) -> tuple[Array, Array]:
    """Shifts and scales `[replicate, 1, column]`: a column in its own units is shift + scale · the fit's column."""
    steps, shape = trained.preprocessing, trained.batch.x[:, :1].shape
    if steps is None or steps.shift is None or steps.scale is None:
        return np.zeros(shape), np.ones(shape)
    return steps.shift, steps.scale


def in_data_units(trained: Trained, points: Array) -> Array:
    """The first replicate's `[point, column]`."""
    shift, scale = units(trained)
    return points * scale[0] + shift[0]
