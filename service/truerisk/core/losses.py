"""Losses, split into the part that no predictor avoids and the excess over it.

Against an observed response (one-hot for classes) the unavoidable part is 0, so `excess` is then the loss itself.
"""

from abc import ABC, abstractmethod
from functools import reduce
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.special import entr, log_softmax

from truerisk.core.degree import Degree
from truerisk.core.layout import Task, Truth
from truerisk.core.populations.base import BasePopulation
from truerisk.core.table import Array

LossName = Literal["squared", "zero_one", "brier", "log"]

# Scores this close are a tie: sums of equal shares differ by their rounding.
TIE = 1e-10


def _outputs(values: Array) -> list[Array]:
    """One view for each output. numpy is slow at reducing over a short last axis, and fast at combining views."""
    return [values[..., output] for output in range(values.shape[-1])]


def _total(values: Array) -> Array:
    return reduce(np.add, _outputs(values))


def largest(values: Array) -> Array:
    return reduce(np.maximum, _outputs(values))


def votes(scores: Array) -> Array:
    """Each class's chance of being predicted `[..., class]`: a tie is a fair draw among the tied."""
    each = _outputs(scores)
    shares = np.empty((len(each), *scores.shape[:-1]))
    if len(each) == 2:
        lead = each[1] - each[0]
        np.multiply((lead > TIE).view(np.int8) + (lead >= -TIE).view(np.int8), 0.5, out=shares[1])
        np.subtract(1, shares[1], out=shares[0])
    else:
        bar = largest(scores) - TIE
        for score, share in zip(each, shares, strict=True):
            np.greater_equal(score, bar, out=share)
        shares /= shares.sum(0)
    return np.moveaxis(shares, 0, -1)


class Loss(ABC):
    name: ClassVar[LossName]
    task: ClassVar[Task] = Task.CLASSIFICATION
    bounded: ClassVar[bool] = False
    # Whether the main prediction is the mean, so that risk splits into squared bias and variance.
    quadratic: ClassVar[bool] = False

    def scores(self, predictions: Array) -> Array:
        """Predictions `[..., output]` on the scale on which they are judged and averaged."""
        return predictions

    def main(self, mean_scores: Array) -> Array:
        """The scores of the main prediction, from the mean of many fits' scores."""
        return mean_scores

    @abstractmethod
    def excess(self, scores: Array, mean: Array) -> Array:
        """Expected loss above the irreducible `[...]`, where the response has this `mean` `[..., output]`."""

    @abstractmethod
    def irreducible(self, truth: Truth) -> Array: ...

    def excess_degree(self, fit: Degree, population: BasePopulation) -> Degree:
        either = fit | population.mean_degree
        return either**2 if self.quadratic else either.opaque()

    def irreducible_degree(self, population: BasePopulation) -> Degree:
        return self.excess_degree(Degree(), population)


class Brier(Loss):
    """Σ (probability − indicator)² over the classes."""

    name: ClassVar[LossName] = "brier"
    quadratic = True

    def excess(self, scores: Array, mean: Array) -> Array:
        gaps = [score - truth for score, truth in zip(_outputs(scores), _outputs(mean), strict=True)]
        return reduce(np.add, [np.square(gap, out=gap) for gap in gaps])

    def irreducible(self, truth: Truth) -> Array:
        return _total(truth.mean * (1 - truth.mean))


class Squared(Brier):
    """(prediction − response)²."""

    name = "squared"
    task = Task.REGRESSION

    def irreducible(self, truth: Truth) -> Array:
        assert truth.variance is not None
        return truth.variance

    def irreducible_degree(self, population: BasePopulation) -> Degree:
        return population.variance_degree


class ZeroOne(Loss):
    """1 for a wrong class."""

    name = "zero_one"
    bounded = True

    def scores(self, predictions: Array) -> Array:
        return votes(predictions)

    def main(self, mean_scores: Array) -> Array:
        return votes(mean_scores)

    def excess(self, scores: Array, mean: Array) -> Array:
        best = largest(mean)
        return reduce(np.add, [share * (best - p) for share, p in zip(_outputs(scores), _outputs(mean), strict=True)])

    def irreducible(self, truth: Truth) -> Array:
        return 1 - largest(truth.mean)


class Log(Loss):
    """−log of the probability given to the class that occurs. The excess is a Kullback-Leibler divergence."""

    name = "log"

    def scores(self, predictions: Array) -> Array:
        # Least squares on indicators can leave [0, 1]; what is left after cutting at 0 is rescaled.
        positive = np.maximum(predictions, 0)
        return np.log(positive / _total(positive)[..., None])

    def main(self, mean_scores: Array) -> Array:
        return log_softmax(mean_scores, axis=-1)

    def excess(self, scores: Array, mean: Array) -> Array:
        pairs: Any = zip(_outputs(scores), _outputs(mean), strict=True)
        cross_entropy = reduce(np.add, [np.where(p > 0, -p * score, 0) for score, p in pairs])
        return np.maximum(cross_entropy - _total(entr(mean)), 0)

    def irreducible(self, truth: Truth) -> Array:
        return _total(entr(truth.mean))


LOSSES: dict[LossName, Loss] = {loss.name: loss for loss in (Squared(), ZeroOne(), Brier(), Log())}


def default_loss(task: Task) -> Loss:
    return LOSSES["squared" if task is Task.REGRESSION else "zero_one"]
