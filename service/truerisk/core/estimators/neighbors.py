"""Averaging over the nearest rows, with ties shared fairly."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from truerisk.core.estimators.search import TIE_RATIO, Search, search_seconds
from truerisk.core.estimators.windows import Windows, window_seconds
from truerisk.core.table import Array

_CELLS_AT_ONCE = 1 << 16
# Up to this many k, a product with a matrix of 0 and 1 is quicker than a cumulative sum.
_FEW_KS = 128


@dataclass(frozen=True, eq=False)
class Query:
    """Points `[point, column]`. With `own` responses they are training rows, each left out of its own neighbours."""

    points: Array
    own: Array | None = None
    # What each point's squared columns are multiplied by.
    weights: Array | None = None

    def take(self, some: Any) -> "Query":
        own, weights = (None if each is None else each[some] for each in (self.own, self.weights))
        return Query(self.points[some], own, weights)


class Sizes:
    """The values of k, with what sums the first k of a point's neighbours for each."""

    def __init__(self, ks: list[int], classes: bool) -> None:
        self.ks, self.deepest, self.classes = np.array(ks), max(ks), classes
        # Counts of classes are exact in single precision.
        self.dtype: Any = np.float32 if classes else np.float64
        few = len(ks) <= _FEW_KS and len(ks) * self.deepest <= 1 << 20
        self._firsts: Any = (np.arange(self.deepest)[:, None] < self.ks).astype(self.dtype) if few else None

    def sums(self, values: Array) -> Array:
        if self._firsts is not None:
            return values @ self._firsts
        return np.cumsum(values, axis=-1, out=values).take(self.ks - 1, axis=-1)


class Neighborhoods:
    """Means of `y` `[row, output]` over the k nearest rows. Rows tied at the k-th distance share the weight left."""

    def __init__(self, x: Array, y: Array, sizes: Sizes) -> None:
        self.search, self.y, self.sizes, self.ks = Search(x), y, sizes, sizes.ks
        self._outputs = np.ascontiguousarray(y.T, dtype=sizes.dtype)
        self._mostly_ties = False

    def fill(self, means: Array, query: Query) -> None:
        """Write the means `[output, point, k]`."""
        windows = self._windows
        step = max(1, _CELLS_AT_ONCE // (4 * len(self.ks) if windows else self.sizes.deepest + 1))
        for start in range(0, len(query.points), step):
            some = slice(start, start + step)
            if windows is None:
                self._order(means[:, some], query.take(some))
            elif query.own is None:
                means[:, some] = windows.sums(query.points[some, 0], self.ks).mT / self.ks
            else:
                sums = windows.sums(query.points[some, 0], self.ks + 1).mT
                means[:, some] = (sums - query.own[some].T[..., None]) / self.ks

    @cached_property
    def _windows(self) -> Windows | None:
        (n, width), deepest = self.search.x.shape, self.sizes.deepest
        if width > 1 or len(self.ks) * window_seconds(deepest) + 2e-7 > search_seconds(n, 1, deepest + 1):
            return None
        windows = Windows(self.search.x[:, 0], self.y)
        return windows if windows.distinct else None

    def _order(self, means: Array, query: Query) -> None:
        if self._mostly_ties:
            means[:] = self._shared_means(query)
            return
        skip, deepest = int(query.own is not None), self.sizes.deepest
        distances, rows = self.search.nearest(query.points, min(len(self.y), deepest + skip + 1), query.weights)
        summed = len(means) - self.sizes.classes
        sums = self.sizes.sums(self._outputs[:summed].take(rows[:, skip : skip + deepest], axis=1))
        np.divide(sums, self.ks.astype(float), out=means[:summed])
        if self.sizes.classes:
            np.divide(self.ks.astype(np.float32) - sums.sum(0), self.ks.astype(float), out=means[-1])
        ties = distances[:, 1:] <= distances[:, :-1] * TIE_RATIO
        if ties.any():
            tied = ties.any(1)
            self._mostly_ties = len(ties) > 8 and tied.mean() > 0.5
            means[:, tied] = self._shared_means(query.take(tied))

    @cached_property
    def _distinct(self) -> tuple[Search, Array]:
        """The distinct rows, and for each its count followed by its sums of `y`: `[1 + output, distinct row]`."""
        x, group = np.unique(self.search.x, axis=0, return_inverse=True)
        return Search(x), np.array([np.bincount(group, each) for each in (np.ones(len(group)), *self._outputs)])

    def _shared_means(self, query: Query, count: int = 0) -> Array:
        (search, totals), points, own = self._distinct, query.points, query.own
        count = min(len(search.x), count or int(self.ks.max()) + 4)
        if len(points) > 1 and len(points) * count > 16 * _CELLS_AT_ONCE:
            halves = (slice(len(points) // 2), slice(len(points) // 2, None))
            return np.concatenate([self._shared_means(query.take(half), count) for half in halves], axis=1)
        distances, rows = search.nearest(points, count, query.weights)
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
            means[:, cut_short] = self._shared_means(query.take(cut_short), 4 * count)
        return means
