"""Which splits of grown trees to keep. A split's `decrease` is that of its tree's mean impurity."""

import heapq

import numpy as np

from truerisk.core.estimators.trees.nodes import Mask, Nodes
from truerisk.core.splitting import Indices
from truerisk.core.table import Array


def _rounded(decrease: Array) -> Array:
    """Without the last digits, in which equal decreases differ with the order of the classes."""
    fraction, exponent = np.frexp(decrease)
    return np.ldexp(fraction.round(10), exponent)


def best_first(nodes: Nodes, decrease: Array, leaves: int) -> Mask:
    """The splits that each tree makes if it always takes the best one that it can, until it has so many leaves."""
    made = []
    children, forks, losses = nodes.children.tolist(), nodes.forks.tolist(), (-_rounded(decrease)).tolist()
    for root in np.flatnonzero(nodes.forks & (nodes.depth == 0)).tolist():
        waiting = [(losses[root], root)]
        for _ in range(leaves - 1):
            if not waiting:
                break
            made.append(node := heapq.heappop(waiting)[1])
            for child in children[node]:
                if forks[child]:
                    heapq.heappush(waiting, (losses[child], child))
    return np.bincount(np.array(made, dtype=np.intp), minlength=len(forks)) > 0


class Contenders:
    """Rules out, as trees grow, the splits that `best_first` could never reach.

    A split's bottleneck is the least decrease on the way to it. All those with a wider one come before it.
    """

    def __init__(self, trees: int, leaves: int) -> None:
        self._splits = leaves - 1
        # Each node's tree and bottleneck: in the current level, and among all the splits so far.
        self._tree, self._bottleneck = np.arange(trees), np.full(trees, np.inf)
        self._known = np.empty((2, 0))

    def admit(self, node: Indices, decrease: Array) -> Mask:
        """Which of a level's splits are still in the running. Their children are the next level."""
        tree, bottleneck = self._tree[node], np.minimum(self._bottleneck[node], _rounded(decrease))
        known = np.hstack([self._known, [-bottleneck, tree]])
        self._known = known = known[:, np.lexsort(known)]
        last = known[1].searchsorted(tree) + self._splits - 1
        full = last < known[1].searchsorted(tree, side="right")
        admitted = ~full | (-bottleneck <= known[0].take(last, mode="clip"))
        self._tree, self._bottleneck = tree[admitted].repeat(2), bottleneck[admitted].repeat(2)
        return admitted


def worth_their_price(nodes: Nodes, decrease: Array, price: float) -> Mask:
    """Cost-complexity pruning: the splits that, with the best of those below them, gain more than their leaves cost."""
    profit = np.zeros(len(decrease))
    for forks in reversed(nodes.levels()):
        profit[forks] = np.maximum(decrease[forks] - price + profit[nodes.children[forks]].sum(1), 0)
    return profit > 0
