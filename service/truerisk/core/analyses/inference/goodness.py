"""How well a fit explains its own rows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import entr, fdtrc

from truerisk.core.estimate import Measure
from truerisk.core.estimators.inputs import centre
from truerisk.core.estimators.learner import Trained
from truerisk.core.layout import Sample
from truerisk.core.losses import LOSSES, Loss
from truerisk.core.table import Array

UNCENTRED = "With no intercept, the response's squares are taken about 0 and not about its mean."
DIVISOR_N = "This fit has no count of parameters, so residual_sd has the divisor n and understates the noise."
MCFADDEN = "McFadden's: 1 − deviance / null_deviance."


def of_numbers(y: Array, squares: Array, ranks: Sequence[int | None], *, intercept: bool) -> dict[str, Measure]:
    """`squares` are each sweep value's residual sum. `ranks` count its parameters, where it is plain least squares."""
    n, rank = y.shape[1], np.array(ranks, dtype=float)
    total = float(np.square(y - centre(y) * intercept).sum()) or np.nan
    counted = ~np.isnan(rank)
    spare = np.where(n > rank, n - rank, np.nan)
    measures = {
        "empirical_risk": Measure.known(squares / n),
        "r_squared": Measure.known(1 - squares / total, note=UNCENTRED * (not intercept)),
        "residual_sd": Measure.known(np.sqrt(squares / np.where(counted, spare, n))),
    }
    if counted.any():
        slopes = np.where(rank > intercept, rank - intercept, np.nan)
        f = np.maximum(total - squares, 0) / slopes / (squares / spare)
        measures |= {
            "adjusted_r_squared": Measure.known(1 - squares / spare / total * (n - intercept)),
            "f_statistic": Measure.known(f),
            "f_p_value": Measure.known(fdtrc(slopes, spare, f)),
        }
    return measures


def of_classes(trained: Trained, sample: Sample, loss: Loss, *, likelihood: bool) -> dict[str, Measure]:
    """`likelihood` says that the fit maximises one, so that its deviance means something."""
    losses, sums = [loss, LOSSES["log"]][: 1 + likelihood], np.zeros((2, trained.values))
    for rows, (fitted,) in trained.training_chunks():
        for total, each in zip(sums, losses, strict=False):
            total += each.excess(each.scores(fitted), sample.y[0, rows, None]).sum(0)
    measures = {"empirical_risk": Measure.known(sums[0] / sample.n)}
    if likelihood:
        deviance, null = 2 * sums[1], 2 * sample.n * entr(np.ones(sample.n) @ sample.y[0] / sample.n).sum()
        measures |= {
            "deviance": Measure.known(deviance),
            "null_deviance": Measure.known(null),
            "r_squared": Measure.known(1 - deviance / (null or np.nan), note=MCFADDEN),
        }
    return measures
