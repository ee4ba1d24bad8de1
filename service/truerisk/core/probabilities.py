"""Probabilities that a client gives, as numbers or as one formula for each class."""

from collections.abc import Mapping

import numpy as np

from truerisk.core.errors import Refusal, pointer_to, under
from truerisk.core.formula import Parameters, evaluate
from truerisk.core.layout import Layout
from truerisk.core.table import Array

# Leaves room for thirds typed to six or seven digits.
SUM_TOLERANCE = 2e-6
MOST_CLASSES = 200


def evaluate_classes(formulas: Mapping[str, str | float], layout: Layout, x: Array, parameters: Parameters) -> Array:
    """`[..., class]` in the layout's order; 0 for a class without a formula."""
    columns = []
    for label in layout.classes or ():
        with under(pointer_to(label)):
            columns.append(evaluate(formulas.get(label, 0.0), layout, x, parameters))
    return np.moveaxis(np.stack(columns), 0, -1)


def class_probabilities(formulas: Mapping[str, str | float], layout: Layout, x: Array, parameters: Parameters) -> Array:
    """The same, refused unless they are probabilities at every point."""
    values = evaluate_classes(formulas, layout, x, parameters)
    for label, column in zip(layout.classes or (), np.moveaxis(values, -1, 0), strict=True):
        if (negative := column < -SUM_TOLERANCE).any():
            value, where = column[negative][0], layout.where(x, negative)
            raise Refusal(pointer_to(label), f"the probability is {value:.4g} at {where}; it cannot be negative")
    values = np.maximum(values, 0)
    total = values.sum(-1)
    if (off := abs(total - 1) > SUM_TOLERANCE).any():
        raise Refusal("", f"the probabilities sum to {total[off][0]:.7g} at {layout.where(x, off)}; they must sum to 1")
    return values / total[..., None]


def normalised(probabilities: list[float]) -> Array:
    """Given numbers that must sum to 1, with their rounding divided out."""
    if abs((total := sum(probabilities)) - 1) > SUM_TOLERANCE:
        raise Refusal("", f"the probabilities sum to {total:.7g}; they must sum to 1")
    return np.array(probabilities) / total
