"""Ways to set some of each node's items on one side of a cut, given their sort keys `[slot, item]` in order."""

from abc import ABC, abstractmethod

import numpy as np

from truerisk.core.estimators.trees.level import Keys, Level
from truerisk.core.splitting import Indices


class Sides(ABC):
    """Each cut's `node`, and the `count` of items on its side. Both broadcast to what `sums` gives."""

    node: Indices
    count: Indices

    def __init__(self, level: Level, keys: Keys, bits: int) -> None:
        self.level, self.keys, self.bits = level, keys, bits
        self.order = keys & (1 << bits) - 1

    def changes(self) -> np.ndarray:
        """`[slot, item]`: where the next item has another node or rank, or there is none."""
        changes = np.ones(self.keys.shape, dtype=bool)
        np.greater_equal(self.keys[:, 1:] ^ self.keys[:, :-1], 1 << self.bits, out=changes[:, :-1])
        return changes

    @abstractmethod
    def sums(self, values: Indices, totals: Indices | None) -> Indices:
        """The sum of the items' `values` on each cut's side. `totals` are the nodes' own, unless all are 0."""


class Prefixes(Sides):
    """A cut after each item, with the items up to it."""

    def __init__(self, level: Level, keys: Keys, bits: int) -> None:
        super().__init__(level, keys, bits)
        self.node, self.count = level.node, np.arange(1, len(level.rows) + 1) - level.starts.take(level.node)

    def sums(self, values: Indices, totals: Indices | None) -> Indices:
        running = values.take(self.order)
        running.cumsum(1, out=running)
        if totals is not None:
            running -= (totals.cumsum() - totals).take(self.node)
        return running


class Runs(Sides):
    """A cut for each run of equal ranks, which it sets apart from the rest of its node."""

    def __init__(self, level: Level, keys: Keys, bits: int) -> None:
        super().__init__(level, keys, bits)
        # Each run's last place among all the keys, and its rank.
        self.ends = self.changes().ravel().nonzero()[0]
        last = keys.take(self.ends)
        self.node, self.rank = last >> 2 * bits, last >> bits & (1 << bits) - 1
        self.count = _steps(self.ends + 1)

    def sums(self, values: Indices, totals: Indices | None) -> Indices:
        return _steps(values.take(self.order).cumsum().take(self.ends))


def _steps(running: Indices) -> Indices:
    running[1:] -= running[:-1].copy()
    return running
