"""By how much each cut lowers its node's impurity, summed over the rows.

The sums over a side are of integers. They are exact, so a gain depends on how the cut parts the node's rows and on
nothing else: not on their order, and not on the other nodes in the level.
"""

from abc import ABC, abstractmethod
from functools import reduce

import numpy as np

from truerisk.core.estimators.trees.columns import Columns
from truerisk.core.estimators.trees.level import Level
from truerisk.core.estimators.trees.nodes import Mask
from truerisk.core.estimators.trees.sides import Sides
from truerisk.core.splitting import Indices
from truerisk.core.table import Array

LEAST_GAIN = 1e-200


class Gains(ABC):
    """A cut that leaves under `leaf` rows on a side gains 0, and any other at least `LEAST_GAIN`."""

    def __init__(self, columns: Columns, level: Level, leaf: int) -> None:
        self.columns, self.level, self.leaf = columns, level, leaf

    def __call__(self, sides: Sides) -> Array:
        level, own = self.level, sides.count
        other = level.sizes.take(sides.node) - own
        allowed = other > 0 if self.leaf == 1 else np.minimum(own, other) >= self.leaf
        if level.weights is not None:
            own = sides.sums(level.weights, level.masses)
            other = level.masses.take(sides.node) - own
        return self._gains(sides, own, other, allowed)

    @abstractmethod
    def _gains(self, sides: Sides, own: Indices, other: Indices, allowed: Mask) -> Array:
        """Given the masses on a cut's own side and on the other."""


class Squares(Gains):
    """Squared error, which on class indicators is Gini's index. Each node's responses are centred, and span 1."""

    def __init__(self, columns: Columns, level: Level, leaf: int) -> None:
        super().__init__(columns, level, leaf)
        # The second of two classes mirrors the first.
        y, copies = (level.y[:1], 2) if len(level.y) == 2 else (level.y, 1)
        unit = 2.0 ** (62 - columns.n.bit_length())
        self._steps = level.weighted(y * unit).astype(np.int64)
        # With each node's sum exactly 0, one running sum serves all the nodes.
        for steps in self._steps:
            steps[level.starts] -= level.totals(steps)
        self._scales = level.masses * (copies / unit / unit)

    def _gains(self, sides: Sides, own: Indices, other: Indices, allowed: Mask) -> Array:
        sums = (sides.sums(steps, None) + 0.5 for steps in self._steps)  # The half keeps a gain from being 0.
        gains = reduce(np.add, (np.square(each, out=each) for each in sums))
        products = (own * other).astype(float)
        np.maximum(products, 1, out=products)
        gains *= np.divide(self._scales.take(sides.node) * allowed, products, out=products)
        return gains


class Entropy(Gains):
    """In bits. The responses are class indicators."""

    def _gains(self, sides: Sides, own: Indices, other: Indices, allowed: Mask) -> Array:
        level, table = self.level, self.columns.x_log_x
        counts = level.weighted(level.y).astype(np.intp)
        totals = level.totals(counts)
        whole = table.take(level.masses) - table.take(totals).sum(0)
        gains = whole.take(sides.node) - table.take(own) - table.take(other)
        for each, total in zip(counts, totals, strict=True):
            sums = sides.sums(each, total)
            gains = gains + table.take(sums) + table.take(total.take(sides.node) - sums)
        return np.maximum(gains, LEAST_GAIN) * allowed
