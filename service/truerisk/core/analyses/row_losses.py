"""Losses on observed rows: their mean, its error, and what pairs it with another run's."""

from dataclasses import dataclass

import numpy as np

from truerisk.core.estimate import Measure
from truerisk.core.estimators.learner import Chunks
from truerisk.core.layout import Sample
from truerisk.core.losses import Loss, votes
from truerisk.core.splitting import Indices
from truerisk.core.table import Array

_MOST_BUCKETS = 2000
# Beyond this many cells over a whole sweep, confusion matrices would swamp the result.
MOST_CONFUSION_CELLS = 200_000


@dataclass(eq=False)
class RowLosses:
    """Sums by the row's number modulo the number of buckets, so that memory does not grow with the rows."""

    counts: Array
    sums: Array
    squares: Array

    @classmethod
    def none(cls, n: int, values: int) -> "RowLosses":
        buckets = min(n, _MOST_BUCKETS)
        return cls(np.zeros(buckets), np.zeros((buckets, values)), np.zeros(values))

    def add(self, rows: Indices, losses: Array) -> None:
        """Count `losses` `[row, sweep value]`."""
        buckets, values = rows % len(self.counts), len(self.squares)
        self.counts += np.bincount(buckets, minlength=len(self.counts))
        np.add.at(self.sums.ravel(), (buckets[:, None] * values + np.arange(values)).ravel(), losses.ravel())
        self.squares += np.einsum("ij,ij->j", losses, losses)

    def __add__(self, other: "RowLosses") -> "RowLosses":
        return RowLosses(self.counts + other.counts, self.sums + other.sums, self.squares + other.squares)

    def measure(self) -> Measure:
        """The mean, with the sd of the rows' losses over √n."""
        n, filled = self.counts.sum(), np.maximum(self.counts, 1)[:, None]
        means = self.sums / filled
        # Summed between and within the buckets: with one row in each, nothing is lost to cancellation.
        between = self.counts @ np.square(means - self.sums.sum(0) / n)
        within = np.maximum(self.squares - self.counts @ np.square(means), 0) if filled.max() > 1 else 0
        error = np.sqrt((between + within) / (n - 1) / n) if n > 1 else np.full(len(self.squares), np.nan)
        return Measure(means, "resampling", self.counts, stated_error=error)


@dataclass(eq=False)
class Verdict:
    """How one fit did on some rows, for each sweep value."""

    losses: RowLosses
    # The largest absolute residual, or the largest chance that a row is misclassified.
    worst: Array
    # `[sweep value, true class, predicted class]`.
    confusion: Array | None


def confusion_of(predictions: Array, shares: Array) -> Array:
    """From `[point, sweep value, class]`, and each true class's weight `[point, class]`."""
    return np.tensordot(shares, votes(predictions), (0, 0)).swapaxes(0, 1)


def has_confusion(loss: Loss, classes: int, values: int) -> bool:
    return loss.name != "squared" and values * classes**2 <= MOST_CONFUSION_CELLS


def no_confusion(loss: Loss, sample: Sample, values: int) -> Array | None:
    """Counts to add to, if the result is to have them."""
    classes = sample.y.shape[-1]
    return np.zeros((values, classes, classes)) if has_confusion(loss, classes, values) else None


def judge(chunks: Chunks, sample: Sample, loss: Loss, values: int) -> Verdict:
    confusion = no_confusion(loss, sample, values)
    verdict = Verdict(RowLosses.none(sample.n, values), np.zeros(values), confusion)
    for rows, (predictions,) in chunks:
        y = sample.y[0, rows, None]
        losses = loss.excess(loss.scores(predictions), y)
        verdict.losses.add(np.arange(rows.start, rows.stop), losses)
        misses = abs(predictions - y)[..., 0] if loss.name == "squared" else 1 - (votes(predictions) * y).sum(-1)
        np.maximum(verdict.worst, misses.max(0), out=verdict.worst)
        if confusion is not None:
            confusion += confusion_of(predictions, y[:, 0])
    return verdict
