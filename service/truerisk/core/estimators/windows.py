"""Nearest neighbours on a line, where the k nearest rows are a window that slides with the point."""

import numpy as np

from truerisk.core.estimators.search import TIE_RATIO, Indices
from truerisk.core.table import Array

# A point this share of a window's width from its middle is as far from one end as from the other.
_TIED = (TIE_RATIO - 1) / 8


def window_seconds(k: int) -> float:
    """Rough time for one point and one value of k, where the largest is `k`."""
    return 1.5e-8 + 6e-9 * k.bit_length()


class Windows:
    """Sums of `y` `[row, output]` over the k rows of `x` `[row]` nearest to a point. Usable if `distinct`."""

    def __init__(self, x: Array, y: Array) -> None:
        order = np.argsort(x)
        x, self.y = x[order], y[order].T
        self.distinct = bool((x[1:] - x[:-1] > 1e-15 * abs(x[1:])).all())
        self.origin = min(max(0, x[0]), x[-1])
        # The row past the end is infinitely far, so no window slides onto it.
        self.x = np.append(x - self.origin, np.inf)
        # Differences from one response keep the sums small, and those of classes whole.
        self.running = np.zeros((len(self.y), len(x) + 1))
        np.cumsum(self.y - self.y[:, :1], axis=1, out=self.running[:, 1:])

    def _sums(self, starts: Indices, ks: Indices) -> Array:
        sums = self.running.take(starts + ks, axis=1) - self.running.take(starts, axis=1)
        sums += ks * self.y[:, :1].reshape(-1, *[1] * starts.ndim)
        return np.where(ks == 1, self.y.take(starts, axis=1), sums) if (ks == 1).any() else sums

    def sums(self, points: Array, ks: Indices) -> Array:
        """`[output, k, point]` at `points` `[point]`."""
        points, ks = points - self.origin, ks[:, None]
        starts, twice = np.maximum(np.searchsorted(self.x, points) - ks, 0), 2 * points
        # A window moves on while the row after it is nearer than its first. Bisection finds where it stops.
        for power in reversed(range(int(ks.max()).bit_length())):
            last = starts + ((1 << power) - 1)
            moves = self.x.take(last, mode="clip") + self.x.take(last + ks, mode="clip") < twice
            starts += moves.astype(np.intp) << power
        sums = self._sums(starts, ks)
        for first, other in ((starts, starts + 1), (starts - 1, starts - 1)):
            low, high = self.x.take(first), self.x.take(first + ks)
            if (tied := abs(low + high - twice) < _TIED * (high - low)).any():
                sums[:, tied] += self._sums(other[tied], np.broadcast_to(ks, tied.shape)[tied])
                sums[:, tied] /= 2
        return sums
