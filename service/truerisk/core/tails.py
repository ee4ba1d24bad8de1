"""Telling when an average is ruled by its largest terms, and so has no honest error bar."""

import math

import numpy as np
from numpy.typing import NDArray

from truerisk.core.table import Array

UNSETTLED = (
    "This average does not settle: a few training samples give enormous losses, so it has no honest error bar "
    "and may be infinite. Use median_risk."
)
DIVERGENT = (
    "This integral appears to diverge: a few points give enormous losses, so it has no honest error bar and may "
    "be infinite. Look for a division by zero or a fit that explodes in the tails; over replicates, use median_risk."
)
# Squared errors this far below the response's own square are rounding, whatever their distribution.
ROUNDING = 1e-22


def _tail_index(descending: Array, count: int) -> Array:
    """Hill's estimate of α in P(T > t) ~ t^-α, from the `count` largest of `[term, ...]`."""
    with np.errstate(all="ignore"):
        index = 1 / np.log(descending[:count] / descending[count]).mean(0)
    return np.where(descending[count] > 0, index, np.inf)


def unsettled(risks: Array, signal: float) -> NDArray[np.bool_]:
    """Whether replicates' risks `[replicate, ...]` have a tail index below 2, which means infinite variance."""
    count = math.isqrt(len(risks))
    if count < 2:
        return np.zeros(risks.shape[1:], dtype=bool)
    top = np.sort(risks, axis=0)[::-1]
    # A largest value that repeats is a ceiling, as on a finite support.
    return (_tail_index(top, count) < 2) & (top[0] > ROUNDING * signal) & (top[0] > top[1] * (1 + 1e-9))


def divergent(largest: Array, points: int, signal: float) -> NDArray[np.bool_]:
    """Whether an integral's terms have a tail index near 1 or below, from the `largest` `[term, ...]` of them."""
    top = np.sort(largest, axis=0)[::-1]
    count = min(math.isqrt(points), len(top) - 1)
    # A tall, narrow step looks heavy-tailed from afar, but is flat at its very top.
    heavy = (_tail_index(top, count) < 1.2) & (_tail_index(top, max(2, count // 8)) < 2)
    return heavy & (top[0] > ROUNDING * signal)
