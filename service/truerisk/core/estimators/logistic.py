"""Logistic regression, for two classes or more."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np

from truerisk.core.definition import NonNegative
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Batch, Cost, Estimator, Incident, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.classes import absences
from truerisk.core.estimators.inputs import centre
from truerisk.core.estimators.least_squares import whiteners
from truerisk.core.estimators.linear import MINIMUM_NORM, LinearFit, LinearScores
from truerisk.core.estimators.newton import Likelihood, contrasts, maximise
from truerisk.core.estimators.scikit import NOT_CONVERGED
from truerisk.core.layout import Task
from truerisk.core.table import Array

MOST_COEFFICIENTS = 4000
SEPARATED = Incident(
    "Perfect separation: a boundary splits off some training rows without error, so the likelihood has no maximum "
    "and the coefficients would grow without end. The fit is where the likelihood stopped rising, and its "
    "probabilities are too extreme. A penalty (logistic's alpha), fewer inputs or more rows give a finite fit."
)


class LogisticFit(LinearScores):
    """The log-odds of one class against another are the difference of their scores."""


def check_size(shape: Shape, width: int) -> None:
    if (count := (min(shape.n, width) + 1) * (shape.layout.outputs - 1)) > MOST_COEFFICIENTS:
        cause = f"{shape.layout.outputs} classes and {width:,} columns make {count:,} coefficients"
        raise Refusal("/features", f"{cause}, and the limit is {MOST_COEFFICIENTS:,}; choose fewer features")


def logistic_cost(shape: Shape, width: int) -> Cost:
    n, classes, terms = shape.n, shape.layout.outputs, min(shape.n, width) + 1
    size = terms * (classes - 1)
    step = n * (2e-8 * classes + size * (3e-9 + 3e-11 * size)) + 3e-11 * size**3
    step = min(step, 1e-4 + 15 * n * (terms * (6e-10 + 1e-10 * classes) + 5e-9 * classes)) if n > 3 * size else step
    start = 1e-4 + n * width * ((1e-8 if n > width else 1e-7) + 5e-11 * terms) + 1e-10 * terms**3
    return Cost(start + 10 * step, 1e-9 * width + 1e-8 * classes, n * (terms + 3 * classes + size) + 3 * size**2)


def fit_logistic(x: Array, y: Array, alpha: float, redundant: Any) -> LogisticFit:
    """Newton's method in an orthonormal basis of the columns, so that their units and correlations do not matter."""
    (replicates, n, width), x_centre = x.shape, centre(x)
    bases, ranks = np.zeros((replicates, width, min(n, width))), np.zeros((replicates, 1), dtype=np.intp)
    for each, basis in enumerate(whiteners(x, x_centre, alpha)):
        bases[each, :, : basis.shape[1]], ranks[each] = basis, basis.shape[1]
    present: Any = y.any(1)
    intercepts, coefficients = np.where(present, 0, -np.inf), np.zeros((replicates, width, y.shape[2]))
    converged, separated = np.ones((replicates, 1), dtype=bool), np.zeros((replicates, 1), dtype=bool)
    for held in np.unique(present[present.sum(1) > 1], axis=0):
        some = np.flatnonzero((present == held).all(1))
        own = slice(None) if len(some) == replicates else some
        basis, classes = bases[own], np.flatnonzero(held)
        design = np.full((len(some), 1 + basis.shape[2], n), n**-0.5)
        np.matmul(basis.mT, (x[own] - x_centre[own]).mT, out=design[:, 1:])
        penalty = np.pad(alpha * basis.mT @ basis, [(0, 0), (1, 0), (1, 0)])
        likelihood = Likelihood(design, y[own].mT.take(classes, axis=1), penalty, contrasts(len(classes)))
        found = maximise(likelihood)
        weights = likelihood.contrasts @ found.parameters
        intercepts[np.ix_(some, classes)] = weights[..., 0] * n**-0.5
        coefficients[np.ix_(some, np.arange(width), classes)] = basis @ weights[..., 1:].mT
        converged[some, 0], separated[some, 0] = found.converged, found.separated
    happened = {
        SEPARATED: separated,
        NOT_CONVERGED: ~converged,
        MINIMUM_NORM: (ranks + redundant < width) & (alpha == 0),
    }
    return LogisticFit(LinearFit(x_centre, intercepts[:, None], coefficients[:, :, None]), absences(y) | happened)


class Logistic(Estimator):
    """Log-odds linear in the inputs. Minimises the summed log loss + alpha·Σβ² / 2, with the intercept free."""

    traits = Traits("Logistic regression", parametric=True, flexibility="low", interpretability="high")
    tasks = (Task.CLASSIFICATION,)

    kind: Literal["logistic"] = kind_field()
    alpha: NonNegative = parameter(
        0.0, "The weight of the penalty, scikit-learn's 1 / C; 0 is maximum likelihood.", larger="less flexible"
    )

    def check(self, shape: Shape) -> None:
        check_size(shape, shape.inputs.width)

    def cost(self, shape: Shape) -> Cost:
        return logistic_cost(shape, shape.inputs.width)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> LogisticFit:
        return fit_logistic(batch.x, batch.y, self.alpha, batch.inputs.redundant(batch.x, [batch.inputs.width]))
