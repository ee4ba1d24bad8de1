"""Grown trees as arrays, and the way of points down them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from truerisk.core.splitting import Indices
from truerisk.core.table import Array

Mask = NDArray[np.bool_]
# Pairs of a tree and a point that go down together, and stay in cache.
PAIRS_AT_ONCE = 1 << 15


class Points:
    """Points `[replicate or 1, point, column]`, laid out so that one gather reads a different column of each."""

    def __init__(self, x: Array) -> None:
        replicates, count, width = x.shape
        self.cells = np.ascontiguousarray(x).ravel()
        self.starts = (np.arange(replicates * count) * width).reshape(replicates, count)


@dataclass(frozen=True, eq=False)
class Nodes:
    """Any number of trees, the roots first and then level by level.

    A point goes to the first of a node's `children` if its `column` is at most `threshold`. A leaf's are itself.
    """

    children: Indices
    column: Indices
    threshold: Array
    depth: Indices
    rows: Indices
    # The mean response or the class shares, `[node, output]`.
    value: Array

    @classmethod
    def joined(cls, parts: Sequence["Nodes"]) -> tuple["Nodes", Indices]:
        """The parts end to end, which only `leaves` can read, and where each begins."""
        starts = [0, *accumulate(len(part.rows) for part in parts[:-1])]
        moved = [replace(part, children=part.children + start) for part, start in zip(parts, starts, strict=True)]
        arrays = (np.concatenate([getattr(part, each.name) for part in moved]) for each in fields(cls))
        return cls(*arrays), np.array(starts)

    @cached_property
    def forks(self) -> Mask:
        return self.children[:, 0] != self.children[:, 1]

    @cached_property
    def height(self) -> int:
        return int(self.depth.max())

    def levels(self) -> list[Indices]:
        """The forks at each depth."""
        forks = np.flatnonzero(self.forks)
        ends = np.searchsorted(self.depth[forks], np.arange(self.height + 1))
        return [forks[start:stop] for start, stop in pairwise(ends.tolist())]

    def cut(self, splits: Mask, trees: int | None = None) -> "Nodes":
        """The first so many trees, or all, with a leaf wherever `splits` is false."""
        kept, splits = self.depth == 0, splits & self.forks
        kept[len(kept) if trees is None else trees :] = False
        for forks in self.levels():
            kept[self.children[forks]] = (kept[forks] & splits[forks])[:, None]
        number = kept.cumsum() - 1
        children = np.where(splits[:, None], number[self.children], number[:, None])
        arrays = children, self.column, self.threshold, self.depth, self.rows, self.value
        return Nodes(*(each[kept] for each in arrays))

    def leaves(self, roots: Indices, points: Points) -> Indices:
        """`[..., replicate, point]`: where each replicate's points end in its trees `[..., replicate]`."""
        shape = (*roots.shape, points.starts.shape[1])
        node, starts = roots.repeat(shape[-1]), np.broadcast_to(points.starts, shape).ravel()
        ended, places = node, None
        for depth in range(1, self.height + 1):
            cell = self.column.take(node)
            cell += starts
            turn = node + node
            turn += points.cells.take(cell) > self.threshold.take(node)
            node = self.children.take(turn)
            if depth % 2 == 0 and depth + 2 < self.height:
                # A tree's longest path is far longer than most.
                going = self.forks.take(node).nonzero()[0]
                if len(going) < 0.7 * len(node):
                    ended, places = _noted(ended, places, node), going if places is None else places.take(going)
                    node, starts = node.take(going), starts.take(going)
                    if not len(going):
                        break
        return _noted(ended, places, node).reshape(shape)


def _noted(ended: Indices, places: Indices | None, node: Indices) -> Indices:
    if places is None:
        return node
    ended[places] = node
    return ended
