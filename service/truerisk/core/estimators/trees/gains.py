"""By how much a cut after each item lowers its node's impurity, summed over the rows.

The sums along the items are of integers. They are exact, so a gain depends on how the cut parts the node's rows and
on nothing else: not on their order, and not on the other nodes in the level.
"""

from abc import ABC, abstractmethod
from functools import reduce

import numpy as np

from truerisk.core.estimators.trees.columns import Columns
from truerisk.core.estimators.trees.level import Level
from truerisk.core.splitting import Indices
from truerisk.core.table import Array

LEAST_GAIN = 1e-200


class Gains(ABC):
    """A cut that leaves under `leaf` rows on a side gains 0, and any other at least `LEAST_GAIN`."""

    def __init__(self, columns: Columns, level: Level, leaf: int) -> None:
        self.columns, self.level = columns, level
        self.left = np.arange(1, len(level.rows) + 1) - level.starts.take(level.node)
        self.right = level.sizes.take(level.node) - self.left
        self.allowed = self.right > 0 if leaf == 1 else np.minimum(self.left, self.right) >= leaf

    def _sides(self, counts: Indices, totals: Indices, order: Indices) -> tuple[Indices, Indices]:
        """The sums of `counts` on either side of each cut."""
        level, left = self.level, counts.take(order)
        left.cumsum(1, out=left)
        left -= (totals.cumsum() - totals).take(level.node)
        return left, totals.take(level.node) - left

    def _masses(self, order: Indices) -> tuple[Indices, Indices]:
        level = self.level
        return (self.left, self.right) if level.weights is None else self._sides(level.weights, level.masses, order)

    @abstractmethod
    def __call__(self, order: Indices) -> Array:
        """`[column, item]`, given the items' order in each column."""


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
        self._scale = (level.masses * (copies / unit / unit)).take(level.node) * self.allowed

    def _squared_sums(self, steps: Indices, order: Indices) -> Array:
        running = steps.take(order)
        sums = running.cumsum(1, out=running) + 0.5  # So that no gain is 0.
        return np.square(sums, out=sums)

    def __call__(self, order: Indices) -> Array:
        gains = reduce(np.add, (self._squared_sums(steps, order) for steps in self._steps))
        left, right = self._masses(order)
        products = (left * right).astype(float)
        gains *= np.divide(self._scale, np.maximum(products, 1, out=products), out=products)
        return gains


class Entropy(Gains):
    """In bits. The responses are class indicators."""

    def __call__(self, order: Indices) -> Array:
        level, table = self.level, self.columns.x_log_x
        counts = level.weighted(level.y).astype(np.intp)
        totals = level.totals(counts)
        whole = table.take(level.masses) - table.take(totals).sum(0)
        left, right = self._masses(order)
        gains = whole.take(level.node) - table.take(left) - table.take(right)
        for each, total in zip(counts, totals, strict=True):
            left, right = self._sides(each, total, order)
            gains = gains + table.take(left) + table.take(right)
        return np.maximum(gains, LEAST_GAIN) * self.allowed
