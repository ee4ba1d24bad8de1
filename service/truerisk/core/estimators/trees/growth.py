"""Growing many trees at once, a level at a time."""

from copy import copy
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truerisk.core.estimators.trees.cuts import TIE, Cuts, Search
from truerisk.core.estimators.trees.gains import Entropy
from truerisk.core.estimators.trees.level import LOW_HALF, Keys, Level, mixed
from truerisk.core.estimators.trees.nodes import Mask, Nodes
from truerisk.core.estimators.trees.pruning import Contenders, best_first, worth_their_price
from truerisk.core.splitting import Indices
from truerisk.core.table import Array

_SIDES = np.array([1, 2])


@dataclass(frozen=True, eq=False)
class Grower:
    """Grows trees on a batch's columns. Any tree is the same whichever others are grown with it."""

    search: Search
    max_depth: int | None
    min_samples_split: int
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float

    def grow(self, keys: Keys, y: Array, drawn: NDArray[Any] | None = None) -> Nodes:
        """A tree for each of the `keys` `[..., replicate]`, in their order.

        The responses `[output, ..., replicate, row]` and how often each row is `drawn` broadcast to those trees.
        Every tree draws the same number of rows, and no more than the sample has.
        """
        level = self._roots(keys, y, drawn)
        mass, trees = int(level.masses[0]), keys.size
        contenders = Contenders(trees, self.max_leaf_nodes) if self.max_leaf_nodes else None
        sizes, values, forks, splits, first = [], [], [], [], 0
        for depth in count():
            lowest = np.minimum.reduceat(level.y, level.starts, axis=1)
            above = level.y - lowest.take(level.node, axis=1)
            excess = np.add.reduceat(level.weighted(above), level.starts, axis=1) / level.masses
            sizes.append(level.sizes)
            values.append(lowest + excess)
            if depth == self.max_depth:
                break
            cuts, decrease = self._cuts(level, above, excess, mass)
            if contenders is not None:
                admitted = contenders.admit(cuts.node, decrease).nonzero()[0]
                cuts, decrease = cuts.take(admitted), decrease.take(admitted)
            if not len(cuts.node):
                break
            forks.append(first + cuts.node)
            splits.append((cuts.column, cuts.below, cuts.above, decrease))
            first, level = first + len(level.sizes), self._children(level, cuts)
        return self._pruned(*self._assembled(sizes, values, forks, splits))

    def _roots(self, keys: Keys, y: Array, drawn: NDArray[Any] | None) -> Level:
        n = self.search.columns.n
        shape = (*keys.shape, n)
        rows = np.broadcast_to(np.arange(keys.shape[-1] * n).reshape(-1, n), shape).ravel()
        y = np.broadcast_to(y, (len(y), *shape)).reshape(len(y), -1)
        if drawn is None:
            return Level(np.full(keys.size, n), keys.ravel(), rows, y, None)
        drawn = np.broadcast_to(drawn, shape).reshape(-1, n)
        items, weighted = np.flatnonzero(drawn), drawn.dtype != bool
        weights = drawn.take(items) if weighted else None
        return Level(np.count_nonzero(drawn, axis=1), keys.ravel(), rows.take(items), y.take(items, axis=1), weights)

    def _cuts(self, level: Level, above: Array, excess: Array, mass: int) -> tuple[Cuts, Array]:
        """The cuts to make, and by how much each lowers its tree's mean impurity."""
        spread = np.maximum.reduceat(above, level.starts, axis=1).max(0)
        able: Mask = (spread > 0) & (level.sizes >= max(self.min_samples_split, 2 * self.search.leaf))
        nodes, searched = able.nonzero()[0], copy(level)
        if not len(nodes):
            return Cuts._make([nodes] * len(Cuts._fields)), np.empty(0)
        if self.search.gains is not Entropy:
            searched.y = above - excess.take(level.node, axis=1)
            searched.y /= (spread + ~able).take(level.node)
        cuts = self.search.best(searched if len(nodes) == len(able) else searched.only(able))
        cuts = cuts._replace(node=nodes.take(cuts.node))
        unit = np.square(spread.take(cuts.node)) / mass
        if self.min_impurity_decrease:
            enough = (cuts.gain + TIE * level.sizes.take(cuts.node)) * unit >= self.min_impurity_decrease
            cuts, unit = cuts.take(enough.nonzero()[0]), unit[enough]
        return cuts, cuts.gain * unit

    def _children(self, level: Level, cuts: Cuts) -> Level:
        columns, nodes = self.search.columns, len(level.sizes)
        # An item's place is its node's, or the next if it goes right. Those of leaves come after all the others.
        plan = np.zeros((3, nodes), dtype=np.int64)
        plan[0] = 2 * nodes
        plan[:, cuts.node] = 2 * cuts.node, cuts.column, columns.ranks.take(columns.cells(cuts.column, cuts.below))
        place, column, rank = plan.take(level.node, axis=1)
        place += columns.ranks.take(columns.cells(column, level.rows)) > rank
        place <<= 32
        place += np.arange(len(place))
        place.sort()
        sizes, whole = cuts.left.repeat(2), level.sizes.take(cuts.node)
        np.subtract(whole, cuts.left, out=sizes[1::2])
        keys = mixed(level.keys.take(cuts.node)[:, None] + _SIDES).ravel()
        return level.of(sizes, keys, place[: whole.sum()] & LOW_HALF)

    def _assembled(
        self, sizes: list[Indices], values: list[Array], forks: list[Indices], splits: list[Any]
    ) -> tuple[Nodes, Array]:
        rows, columns = np.concatenate(sizes), self.search.columns
        children = np.arange(len(rows)).repeat(2).reshape(-1, 2)
        column, (threshold, decrease) = np.zeros_like(rows), np.zeros((2, len(rows)))
        if forks:
            where = np.concatenate(forks)
            chosen, below, above, decrease[where] = map(np.concatenate, zip(*splits, strict=True))
            low, high = (columns.values.take(columns.cells(chosen, each)) for each in (below, above))
            middle = low / 2 + high / 2
            # Between neighbouring floats, the middle can round up.
            column[where], threshold[where] = chosen, np.where(middle < high, middle, low)
            children[where] = np.arange(len(sizes[0]), len(rows)).reshape(-1, 2)
        depth = np.arange(len(sizes)).repeat([*map(len, sizes)])
        value = np.ascontiguousarray(np.concatenate(values, axis=1).T)
        return Nodes(children, column, threshold, depth, rows, value), decrease

    def _pruned(self, nodes: Nodes, decrease: Array) -> Nodes:
        if not (self.max_leaf_nodes or self.ccp_alpha):
            return nodes
        splits = best_first(nodes, decrease, self.max_leaf_nodes) if self.max_leaf_nodes else nodes.forks
        if self.ccp_alpha:
            splits = worth_their_price(nodes, np.where(splits, decrease, -np.inf), self.ccp_alpha)
        return nodes.cut(splits)
