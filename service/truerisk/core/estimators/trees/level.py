"""The nodes at one depth of many trees, each with its training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from truerisk.core.estimators.trees.nodes import Mask
from truerisk.core.splitting import Indices
from truerisk.core.table import Array

Keys = NDArray[np.int64]
LOW_HALF = 2**32 - 1
# The odd integer nearest 2^64 over the golden ratio, as a signed one.
_SCATTER = np.int64(0x9E3779B97F4A7C15 - 2**64)


def mixed(keys: Keys) -> Keys:
    """Random bits from random keys, with no pattern between keys that are near each other."""
    bits = keys * _SCATTER
    bits ^= bits >> 32
    bits *= _SCATTER
    return bits


@dataclass(eq=False)
class Level:
    """The rows of one node follow those of another, and each such place is an item."""

    sizes: Indices
    # All of a node's random choices come from its key, so they do not depend on what else is grown.
    keys: Keys
    # Each item's row, counted through the batch; its response `[output, item]`; and how often it was drawn.
    rows: Indices
    y: Array
    weights: Indices | None
    # Each node's first item, and each item's node.
    starts: Indices = field(init=False)
    node: Indices = field(init=False)
    # Each node's rows, counted as often as they were drawn.
    masses: Indices = field(init=False)

    def __post_init__(self) -> None:
        self.starts, self.node = self.sizes.cumsum() - self.sizes, np.arange(len(self.sizes)).repeat(self.sizes)
        self.masses = self.sizes if self.weights is None else self.totals(self.weights)

    def totals(self, counts: Indices) -> Indices:
        """Each node's sum of integers `[..., item]`. It is far quicker than `reduceat` where nodes are small."""
        totals = counts.cumsum(-1).take(self.starts + self.sizes - 1, axis=-1)
        totals[..., 1:] -= totals[..., :-1].copy()
        return totals

    def of(self, sizes: Indices, keys: Keys, items: Indices) -> "Level":
        weights = None if self.weights is None else self.weights.take(items)
        return Level(sizes, keys, self.rows.take(items), self.y.take(items, axis=1), weights)

    def only(self, nodes: Mask) -> "Level":
        return self.of(self.sizes.compress(nodes), self.keys.compress(nodes), nodes.take(self.node).nonzero()[0])

    def spans(self, step: int) -> Iterator[tuple[slice, "Level"]]:
        """The nodes that start within so many items at a time, without a copy."""
        if self.starts[-1] < step:
            yield slice(0, None), self
            return
        firsts = dict.fromkeys(self.starts.searchsorted(np.arange(0, self.starts[-1] + 1, step)).tolist())
        for first, last in pairwise([*firsts, len(self.sizes)]):
            nodes, items = slice(first, last), slice(self.starts[first], self.starts[last - 1] + self.sizes[last - 1])
            weights = None if self.weights is None else self.weights[items]
            yield nodes, Level(self.sizes[nodes], self.keys[nodes], self.rows[items], self.y[:, items], weights)

    def weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights
