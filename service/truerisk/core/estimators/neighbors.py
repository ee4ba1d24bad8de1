"""Finding nearest rows, and averaging over them with ties shared fairly."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from truerisk.core.table import Array

Indices = NDArray[np.intp]

# Squared distances within this ratio are tied: 0.3 − 0.2 and 0.2 − 0.1 differ only by rounding.
TIE_RATIO = 1 + 2e-9
_DISTANCES_AT_ONCE = 1 << 16


def tree_pays(n: int, width: int, count: int) -> bool:
    """Whether a k-d tree finds `count` neighbours sooner than computing all n distances."""
    return n > 25 * (count + 3) * 1.45 ** min(width - 1, 40)


class Search:
    """Nearest rows of `x` `[row, column]`. Distances come from differences, so they stay right far from the origin."""

    def __init__(self, x: Array) -> None:
        self.x = np.ascontiguousarray(x)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.x, balanced_tree=False)

    def nearest(self, points: Array, count: int, weights: Array | None = None) -> tuple[Array, Indices]:
        """Squared distances and rows `[point, count]`, nearest first. `weights` scale each point's squared columns."""
        n, width = self.x.shape
        if weights is None and tree_pays(n, width, count):
            distances, rows = self._tree.query(points, [1] if count == 1 else count)
            return np.square(distances, out=distances), rows
        # A row's number replaces the last bits of its distance, since sorting is several times faster than argsort.
        mask, step = (1 << (n - 1).bit_length()) - 1, max(1, _DISTANCES_AT_ONCE // n)
        keys, numbers = np.empty((len(points), count), dtype=np.int64), np.arange(n)
        for start in range(0, len(points), step):
            some = slice(start, start + step)
            packed = self._distances(points[some], None if weights is None else weights[some]).view(np.int64)
            packed &= ~mask
            packed |= numbers
            if 4 * count < n:
                packed.partition(count - 1)
                packed = packed[:, :count]
            packed.sort()
            keys[some] = packed[:, :count]
        rows = keys & mask
        keys -= rows
        return keys.view(np.float64), rows

    def _distances(self, points: Array, weights: Array | None) -> Array:
        if weights is not None:
            return np.array(
                [cdist(p[None], self.x, "sqeuclidean", w=w)[0] for p, w in zip(points, weights, strict=True)]
            )
        if self.x.shape[1] == 1:
            differences = points - self.x.T
            return np.square(differences, out=differences)
        return cdist(points, self.x, "sqeuclidean")


class Neighborhoods:
    """Means of `y` `[row, output]` over the k nearest rows. Rows tied at the k-th distance share the weight left."""

    def __init__(self, x: Array, y: Array, ks: Indices) -> None:
        self.search, self.y, self.ks = Search(x), y, ks
        self._outputs = np.ascontiguousarray(y.T)
        self._mostly_ties = False

    def means(self, points: Array, own: Array | None = None, weights: Array | None = None) -> Array:
        """`[output, point, k]`. With `own` `[point, output]`, the points are training rows, each left out itself."""
        if self._mostly_ties:
            return self._shared_means(points, own, weights)
        skip, deepest = int(own is not None), int(self.ks.max())
        distances, rows = self.search.nearest(points, min(len(self.y), deepest + skip + 1), weights)
        sums = self._outputs.take(rows[:, skip : skip + deepest], axis=1)
        np.cumsum(sums, axis=2, out=sums)
        means = sums.take(self.ks - 1, axis=2)
        means /= self.ks
        ties = distances[:, 1:] <= distances[:, :-1] * TIE_RATIO
        if ties.any():
            tied = ties.any(1)
            self._mostly_ties = tied.mean() > 0.5
            means[:, tied] = self._shared_means(
                *(each if each is None else each[tied] for each in (points, own, weights))
            )
        return means

    @cached_property
    def _distinct(self) -> tuple[Search, Array]:
        """The distinct rows, and for each its count followed by its sums of `y`: `[1 + output, distinct row]`."""
        x, group = np.unique(self.search.x, axis=0, return_inverse=True)
        return Search(x), np.array([np.bincount(group, each) for each in (np.ones(len(group)), *self._outputs)])

    def _shared_means(self, points: Array, own: Array | None, weights: Array | None, count: int = 0) -> Array:
        search, totals = self._distinct
        count = min(len(search.x), count or int(self.ks.max()) + 4)
        if len(points) > 1 and len(points) * count > 16 * _DISTANCES_AT_ONCE:
            halves = (slice(len(points) // 2), slice(len(points) // 2, None))
            parts = [[each if each is None else each[half] for each in (points, own, weights)] for half in halves]
            return np.concatenate([self._shared_means(*part, count) for part in parts], axis=1)
        distances, rows = search.nearest(points, count, weights)
        steps = np.zeros((len(totals), len(points), count + 1))
        steps[..., 1:] = totals.take(rows, axis=1)
        if own is not None:
            steps[:, :, 1] -= np.vstack([np.ones(len(own)), own.T])
        running = steps.cumsum(2).reshape(len(totals), -1)
        # The running sum is linear in k between the places where a run of tied rows ends.
        ends = np.ones((len(points), count + 1), dtype=bool)
        ends[:, 1:-1] = distances[:, 1:] > distances[:, :-1] * TIE_RATIO
        places = np.flatnonzero(ends)
        stride = len(self.y) + 1
        reach = running[0, places] + places // (count + 1) * stride
        after = np.searchsorted(reach, np.arange(len(points))[:, None] * stride + self.ks)
        low, high = running[:, places[after - 1]], running[:, places[after]]
        means = (low[1:] + (high[1:] - low[1:]) * ((self.ks - low[0]) / (high[0] - low[0]))) / self.ks
        cut_short = places[after.max(1)] % (count + 1) == count
        if count < len(search.x) and cut_short.any():
            again = [each if each is None else each[cut_short] for each in (points, own, weights)]
            means[:, cut_short] = self._shared_means(*again, 4 * count)
        return means
