"""Telling when an average is ruled by its largest terms, and so has no honest error bar."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from truerisk.core.estimate import Measure
from truerisk.core.table import Array

UNSETTLED = (
    "This average does not settle: a few training samples give enormous losses, so it has no honest error bar "
    "and may be infinite. Use median_risk."
)
WIDENED = (
    "A few training samples give far larger losses than the rest, so the error bars of the means are widened, and "
    "may still be too narrow. median_risk is steadier."
)
DIVERGENT = (
    "This integral appears to diverge: a few points give enormous losses, so it has no honest error bar and may "
    "be infinite. Look for a division by zero or a fit that explodes in the tails; over replicates, use median_risk."
)
# Squared errors this far below the response's own square are rounding, whatever their distribution.
ROUNDING = 1e-22
_SHAPE_GRID = 12


def _tail_index(descending: Array, count: int) -> Array:
    """Hill's estimate of α in P(T > t) ~ t^-α, from the `count` largest of `[term, ...]`."""
    with np.errstate(all="ignore"):
        index = 1 / np.log(descending[:count] / descending[count]).mean(0)
    return np.where(descending[count] > 0, index, np.inf)


def _pareto_shape(descending: Array, count: int) -> Array:
    """Zhang and Stephens's estimate of 1/α, from how far the `count` largest exceed the next. 0 where they tie.

    It is noisier than Hill's, but no offset hides a tail from it, and an exponential tail gives 0.
    """
    over = descending[:count] - descending[count]
    spacing = 1 - np.sqrt(_SHAPE_GRID / (np.arange(_SHAPE_GRID) + 0.5))
    with np.errstate(all="ignore"):
        rates = 1 / over[0] + spacing[:, None] / (3 * over[count - (count + 2) // 4])
        shapes = np.log1p(-rates[:, None] * over).mean(1)
        likelihoods = softmax(count * (np.log(-rates / shapes) - shapes), axis=0)
        return np.nan_to_num(np.log1p(-(likelihoods * rates).sum(0) * over).mean(0), posinf=0)


@dataclass(frozen=True, eq=False)
class Tail:
    """For each sweep value: whether a mean has no honest error bar, and else by what factor to widen it."""

    unsettled: NDArray[np.bool_]
    widening: Array

    def applied_to(self, mean: Measure) -> Measure:
        return replace(mean, widening=self.widening).doubted({UNSETTLED: self.unsettled})


def tail_of(risks: Array, signal: float) -> Tail:
    """Judge replicates' risks `[replicate, sweep value]`. A tail index below 2 means infinite variance.

    Short of that, a heavy tail makes the spread too small just when the mean is too low. The constants were
    chosen on polynomial fits to a sine, whose tails run from light to infinite as the degree rises.
    """
    # Losses are skewed, which Student's factor does not allow for, and few replicates do not average that out.
    root, for_skew = math.isqrt(len(risks)), 1 + 4 / len(risks)
    if root < 2:
        return Tail(np.zeros(risks.shape[1], dtype=bool), np.ones(risks.shape[1]))
    top = np.sort(risks, axis=0)[::-1]
    # A largest value that repeats is a ceiling, as on a finite support.
    open_ended = (top[0] > ROUNDING * signal) & (top[0] > top[1] * (1 + 1e-9))
    count = min(len(risks) // 4, 3 * root)
    shape = _pareto_shape(top, count) * open_ended if count >= 5 else np.zeros(risks.shape[1])
    unsettled = open_ended & (_tail_index(top, root) < 2)
    excess = shape - max(0.1, 0.5 - 2.5 / math.sqrt(count))
    return Tail(unsettled, for_skew / np.clip(1 - 1.3 * excess, 0.15, 1))


def divergent(largest: Array, points: int, signal: float) -> NDArray[np.bool_]:
    """Whether an integral's terms have a tail index near 1 or below, from the `largest` `[term, ...]` of them."""
    top = np.sort(largest, axis=0)[::-1]
    count = min(math.isqrt(points), len(top) - 1)
    # A tall, narrow step looks heavy-tailed from afar, but is flat at its very top.
    heavy = (_tail_index(top, count) < 1.2) & (_tail_index(top, max(2, count // 8)) < 2)
    return heavy & (top[0] > ROUNDING * signal)
