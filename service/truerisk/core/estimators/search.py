"""Finding the nearest rows, with distances accurate enough to tell a tie."""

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
# A matrix product gives a squared distance to 11 digits if that is above this share of the point's squared length.
_TRUSTED = 1e-4
_GROUP = 16


def _seconds(n: int, width: int, count: int) -> tuple[float, float]:
    """Rough time for one point with a k-d tree, and with all n distances."""
    choosing = 5e-10 if n > 4 * _GROUP * count else 2.5e-9
    return (3e-7 + 6e-8 * count) * 1.6 ** min(width - 1, 40), 1e-7 + n * (choosing + 4e-10 + 4e-11 * width)


def search_seconds(n: int, width: int, count: int) -> float:
    return min(_seconds(n, width, count))


def _smallest(values: Array, count: int) -> tuple[Array, Indices]:
    """Each row's `count` smallest absolute values in rising order, and their places. It overwrites `values`."""
    points, n = values.shape
    if n > 4 * _GROUP * count and n % _GROUP == 0:
        # They lie in the groups that have the smallest minima.
        groups = _smallest(values.reshape(points, _GROUP, -1).min(1), count)[1]
        places = (groups[:, None] + np.arange(0, n, n // _GROUP)[:, None]).reshape(points, -1)
        starts = np.arange(points)[:, None]
        smallest, among = _smallest(values.take(places + n * starts), count)
        return smallest, places.take(among + places.shape[1] * starts)
    # A place replaces the last bits of its value, since sorting is several times faster than argsort.
    mask, packed = (1 << (n - 1).bit_length()) - 1, values.view(np.int64)
    packed &= ~mask & (2**63 - 1)
    packed |= np.arange(n)
    if n > max(4 * count, 64):
        packed.partition(count - 1)
        packed = packed[:, :count]
    packed.sort()
    return (packed[:, :count] & ~mask).view(np.float64), packed[:, :count] & mask


class Search:
    """Nearest rows of `x` `[row, column]`, right however far they lie from the origin."""

    def __init__(self, x: Array) -> None:
        self.x = np.ascontiguousarray(x)

    @cached_property
    def _tree(self) -> KDTree:
        # The more columns, the fewer leaves a search can rule out, and the more it pays to have large ones.
        return KDTree(self.x, leafsize=min(8 + 8 * self.x.shape[1], 64), balanced_tree=False)

    @cached_property
    def _factor(self) -> tuple[Array, Array]:
        """A centre, and the matrix that takes a centred [p, |p|², 1] to squared distances, padded to whole groups."""
        (n, width), centre = self.x.shape, self.x.mean(0)
        factor = np.zeros((width + 2, n + -n % _GROUP))
        rows = np.subtract(self.x.T, centre[:, None], out=factor[:width, :n])
        factor[width], factor[-1, :n], factor[-1, n:] = 1, np.einsum("ij,ij->j", rows, rows), 1e300
        rows *= -2
        return centre, factor

    def nearest(self, points: Array, count: int, weights: Array | None = None) -> tuple[Array, Indices]:
        """Squared distances and rows `[point, count]`, nearest first. `weights` scale each point's squared columns.

        A distance that is alone in being near 0 may be off by a rounding of the point's squared length.
        """
        n, width = self.x.shape
        by_tree, by_all = _seconds(n, width, count)
        if weights is None and by_tree < by_all:
            distances, rows = self._tree.query(points, [1] if count == 1 else count)
            return np.square(distances, out=distances), rows
        by_product = weights is None and width > 1 and count > 1 and len(points) > 32
        step = max(1, _DISTANCES_AT_ONCE // n, min(width, 64, (1 << 22) // n) * by_product)
        found = [
            self._by_product(points[at : at + step], count)
            if by_product
            else self._by_differences(
                points[at : at + step], count, None if weights is None else weights[at : at + step]
            )
            for at in range(0, len(points), step)
        ]
        return found[0] if len(found) == 1 else (np.vstack([a for a, _ in found]), np.vstack([b for _, b in found]))

    def _by_product(self, points: Array, count: int) -> tuple[Array, Indices]:
        centre, factor = self._factor
        terms = np.ones((len(points), len(factor)))
        centred = np.subtract(points, centre, out=terms[:, :-2])
        terms[:, -2] = np.einsum("ij,ij->i", centred, centred)
        distances, rows = _smallest(terms @ factor, count)
        if (close := distances[:, 1] <= _TRUSTED * terms[:, -2]).any():
            distances[close], rows[close] = self._by_differences(points[close], count, None)
        return distances, rows

    def _by_differences(self, points: Array, count: int, weights: Array | None) -> tuple[Array, Indices]:
        if weights is None:
            return _smallest(cdist(points, self.x, "sqeuclidean"), count)
        each = [cdist(point[None], self.x, "sqeuclidean", w=w) for point, w in zip(points, weights, strict=True)]
        return _smallest(np.vstack(each), count)
