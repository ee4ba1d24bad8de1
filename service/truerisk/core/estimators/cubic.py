"""Natural cubic splines that smooth or interpolate, in time linear in the number of knots.

The unknowns are the value and three derivatives just right of each knot. Taylor's formula links neighbours, and
the third derivative jumps by the weighted residual over the penalty. No gap is ever divided by, so knots that
nearly coincide cost no accuracy, as they do in the usual banded equations.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit

from truerisk.core.table import Array

# An imaginary part this small gives a derivative with no truncation error.
_STEP = 1e-20
_DF_TOLERANCE = 1e-9
_MOST_STEPS = 100
_KNOTS_AT_ONCE = 1 << 12


class Smoother:
    """Minimises Σ weight·(y − f(knot))² + penalty·∫f″², for two or more rising `knots` and `y` `[knot, output]`.

    Lengths are measured in mean gaps and weights in mean weights, so a penalty means the same in any units.
    """

    def __init__(self, knots: Array, weights: Array, y: Array) -> None:
        self.knots, self.y, self.weights = knots, y, weights / weights.mean()
        self.unit = (knots[-1] - knots[0]) / (len(knots) - 1)
        self.gaps = np.diff(knots) / self.unit

    def _factor(self, stiffness: Array, give: Any) -> tuple[Any, Any]:
        """LU factors of one pentadiagonal system for each penalty, stiffness / give, laid end to end."""
        h, a, b = self.gaps, stiffness[:, None], give[:, None]
        # [penalty, knot, unknown, 4 + equation − unknown], which is LAPACK's band storage.
        band = np.zeros((len(a), len(self.knots), 4, 7), dtype=give.dtype)
        value, slope, bend, jerk = (band[:, :, unknown] for unknown in range(4))
        value[..., 5], jerk[..., 2], jerk[:, :-1, 6] = self.weights, a, -a
        value[:, 1:, 2], value[:, :-1, 6], slope[:, :-1, 5] = 1, -1, -h
        bend[:, :-1, 4], jerk[:, :-1, 3] = b * (-h * h / 2), b * (-h * h * h / 6)
        slope[:, 1:, 2], slope[:, :-1, 6], bend[:, :-1, 5], jerk[:, :-1, 4] = 1, -1, b * -h, bend[:, :-1, 4]
        bend[..., 2], bend[:, :-1, 6], jerk[:, :-1, 5] = 1, -1, -h
        bend[:, -1, 4] = jerk[:, -1, 4] = 1
        factor = lapack.zgbtrf if np.iscomplexobj(band) else lapack.dgbtrf
        return factor(band.reshape(-1, 7).T, 2, 2, overwrite_ab=True)[:2]

    def _portions(self, logs: Array) -> list[Array]:
        step = max(1, _KNOTS_AT_ONCE // len(self.knots))
        return [logs[start : start + step] for start in range(0, len(logs), step)]

    def freedom(self, logs: Array) -> Array:
        """The smoother's trace less 2, at each log penalty: the derivative of the log determinant in log give."""
        traces = []
        for some in self._portions(logs):
            pivots = self._factor(expit(some), expit(-some) * (1 + _STEP * 1j))[0][4]
            traces.append((pivots.imag / pivots.real).reshape(len(some), -1).sum(1) / _STEP)
        return np.concatenate(traces)

    def _eigenvalues(self) -> Array:
        """The e for which the trace is 2 + Σ e / (e + penalty). The smallest are lost to rounding."""
        t, root = (self.knots - self.knots.mean()) / self.unit, np.sqrt(self.weights)
        distances = abs(t[:, None] - t)
        kernel = distances * distances * distances * (root[:, None] * root / 12)
        lines = np.linalg.qr(np.column_stack([root, root * t]))[0]
        kernel -= lines @ (lines.T @ kernel)
        kernel -= kernel @ lines @ lines.T
        return np.maximum(np.linalg.eigvalsh(kernel)[2:], 1e-30)

    def log_penalties(self, dfs: Array) -> Array:
        """The log penalty at which the trace is each of `dfs`: ∞ for a line, and −∞ to interpolate."""
        size = len(self.knots)
        logs, between = np.where(dfs <= 2, np.inf, -np.inf), (dfs > 2) & (dfs < size)
        if not between.any():
            return logs
        targets = dfs[between] - 2
        # For evenly spread knots the trace is near 1 + knots / (8^½·penalty^¼).
        guesses = 4 * np.log(size / (targets + 1) / 8**0.5) + np.log1p(0.3 / targets)
        if size**2 < 10_000 * (len(targets) - 1):
            # One eigendecomposition then finds every penalty, and the exact trace has only to confirm them.
            e = self._eigenvalues()
            guesses = _search(lambda u: (e / (e + np.exp(u)[:, None])).sum(1), targets, size - 2, guesses)
        logs[between] = _search(self.freedom, targets, size - 2, guesses)
        return logs

    def splines(self, logs: Array) -> Callable[[Array], Array]:
        """The fits, from points `[point]` to `[point, penalty, output]`. They are linear beyond the end knots."""
        from scipy.interpolate import PPoly  # Slow to import, and the API process does not need it.

        size, outputs = self.y.shape
        pieces, start = np.zeros((4, size + 1, len(logs), outputs)), 0
        for some in self._portions(logs):
            give, right = expit(-some), np.zeros((outputs, len(some), size, 4))
            right[..., 1] = (self.weights * self.y.T)[:, None]
            factors, swaps = self._factor(expit(some), give)
            states = lapack.dgbtrs(factors, 2, 2, right.reshape(outputs, -1).T, swaps)[0].T.reshape(right.shape)
            states[..., 2:] *= give[:, None, None] / [2, 6]
            pieces[::-1, 1:, start : (start := start + len(some))] = states.T
        pieces[:2, -1] = 0
        pieces[2, 0], pieces[3, 0] = pieces[2, 1], pieces[3, 1] - pieces[2, 1]
        origin, unit = self.knots[0], self.unit
        polynomial = PPoly.construct_fast(pieces, np.concatenate([[-1], (self.knots - origin) / unit, [size]]))
        return lambda x: polynomial((x - origin) / unit)


def _search(freedom: Callable[[Array], Array], targets: Array, most: int, guesses: Array) -> Array:
    """Where the falling function `freedom` meets each target: secant steps on its logit, kept within a bracket."""
    logs, slopes = guesses.copy(), np.full(len(targets), 0.3)
    low, high = np.full_like(logs, -200), np.full_like(logs, 200)
    last, last_excess = np.full_like(logs, np.nan), np.full_like(logs, np.nan)
    unsettled = np.ones(len(targets), dtype=bool)
    found, goal = targets.copy(), np.log(targets / (most - targets))
    for _ in range(_MOST_STEPS):
        found[unsettled] = np.clip(freedom(logs[unsettled]), 1e-300, most * (1 - 1e-15))
        unsettled &= (abs(found - targets) > _DF_TOLERANCE * (2 + targets)) & (high - low > 1e-9)
        if not unsettled.any():
            break
        excess = np.log(found / (most - found)) - goal
        low, high = np.where(excess > 0, logs, low), np.where(excess > 0, high, logs)
        np.divide(last_excess - excess, logs - last, out=slopes, where=abs(logs - last) > 0)
        proposed = logs + np.clip(excess / np.maximum(slopes, 1e-9), -8, 8)
        proposed = np.where((low < proposed) & (proposed < high), proposed, (low + high) / 2)
        last, last_excess, logs = logs, excess, np.where(unsettled, proposed, logs)
    return logs
