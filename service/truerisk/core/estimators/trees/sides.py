"""Ways to set some of each node's items on one side of a cut."""

from abc import ABC, abstractmethod

import numpy as np

from truerisk.core.estimators.trees.level import Keys, Level
from truerisk.core.estimators.trees.nodes import Mask
from truerisk.core.splitting import Indices


def items_at(places: Indices, level: Level) -> Indices:
    """The items' axis of flat places in `[slot, item]`. numpy divides several times faster than it takes remainders."""
    return places - places // len(level.rows) * len(level.rows)


class Order:
    """A level's items in the order of their sort keys `[slot, item]`."""

    def __init__(self, level: Level, keys: Keys, bits: int) -> None:
        keys.sort()
        self.level, self.keys, self.bits, self.items = level, keys, bits, keys & (1 << bits) - 1

    def changes(self) -> Mask:
        """Where the next item has another node or rank, or there is none."""
        changes = np.ones(self.keys.shape, dtype=bool)
        np.greater_equal(self.keys[:, 1:] ^ self.keys[:, :-1], 1 << self.bits, out=changes[:, :-1])
        return changes

    def running(self, values: Indices) -> Indices:
        """The running sum of the items' `values`, in each slot."""
        running = values.take(self.items)
        return running.cumsum(1, out=running)

    def rows(self, places: Indices) -> Indices:
        return self.level.rows.take(self.items.take(places))


class Sides(ABC):
    """Each cut's `node`, and the `count` of items on its side. Both broadcast to what `sums` gives."""

    node: Indices
    count: Indices

    @abstractmethod
    def sums(self, values: Indices, totals: Indices | None) -> Indices:
        """The sum of the items' `values` on each cut's side. `totals` are the nodes' own, unless all are 0."""


class Prefixes(Sides):
    """A cut after each item, or only after those at the flat places `ends`, with the items of its node up to there."""

    def __init__(self, order: Order, ends: Indices | None = None) -> None:
        self._order, self._ends, level = order, ends, order.level
        place = np.arange(len(level.rows)) if ends is None else items_at(ends, level)
        self.node = level.node if ends is None else level.node.take(place)
        self.count = place + 1 - level.starts.take(self.node)

    def sums(self, values: Indices, totals: Indices | None) -> Indices:
        sums = self._order.running(values)
        sums = sums if self._ends is None else sums.take(self._ends)
        if totals is not None:
            sums -= (totals.cumsum() - totals).take(self.node)
        return sums


class Indicators(Sides):
    """A cut for each indicator that is high on some of a node's items, which it sets apart. It needs no order.

    `high` `[category, item]` is an item's high column, or `width` for none. Only the columns `drawn` count, if given.
    """

    def __init__(self, level: Level, high: Indices, width: int, drawn: Indices | None) -> None:
        nodes = len(level.sizes)
        wanted = np.full((nodes, width + 1), drawn is None)
        wanted[np.arange(nodes), width if drawn is None else drawn] = drawn is not None
        cells = high + level.node * (width + 1)
        found = wanted.take(cells).ravel().nonzero()[0]
        self._cells, self._items, self._size = cells.take(found), items_at(found, level), wanted.size
        counts = np.bincount(self._cells, minlength=self._size)
        self._cuts = (counts > 0).nonzero()[0]
        self.count, (self.node, self.column) = counts.take(self._cuts), np.divmod(self._cuts, width + 1)

    def sums(self, values: Indices, totals: Indices | None) -> Indices:
        sums = np.zeros(self._size, dtype=np.int64)
        np.add.at(sums, self._cells, values.take(self._items))
        return sums.take(self._cuts)
