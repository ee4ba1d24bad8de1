"""The lasso."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from truerisk.core.definition import NonNegative
from truerisk.core.estimators import homotopy
from truerisk.core.estimators.base import Batch, Cost, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.inputs import centre
from truerisk.core.estimators.least_squares import cross_products, triangle
from truerisk.core.estimators.linear import LinearEstimator
from truerisk.core.estimators.ridge import PenalisedFit, fill_unpenalised
from truerisk.core.estimators.scikit import NOT_CONVERGED, unchecked
from truerisk.core.layout import Task
from truerisk.core.table import Array

# The duality gap at which coordinate descent stops, as a share of the response's sum of squares.
_TOLERANCE = 1e-10
_MOST_PASSES = 200


def _descend(x: Array, y: Array, gram: Array | None, xy: Array, alphas: Array) -> tuple[Array, NDArray[np.bool_]]:
    """Coefficients `[column, alpha]` along falling `alphas` by coordinate descent, and which of them converged."""
    from sklearn.linear_model import lasso_path

    given = {"precompute": False} if gram is None else {"precompute": gram, "Xy": xy}
    _, path, gaps = lasso_path(x, y, alphas=alphas, tol=_TOLERANCE, max_iter=_MOST_PASSES, check_input=False, **given)
    converged = gaps * len(y) <= _TOLERANCE * (y @ y)
    if x.shape[1] >= len(y):
        # Under a tiny alpha every interpolant has a tiny gap, and only the penalty tells them apart.
        converged &= (gaps <= 1e-6 * alphas * abs(path).sum(0)) | ~path.any(0)
    return path, converged


def _solve_exactly(a: Array, z: Array, penalty: float) -> Array:
    """The minimiser of ½|z − a·β|² + penalty·Σ|β|, in finitely many steps however the columns are correlated.

    The fit a·β is the shortest vector that leaves no column's product with the residual above the penalty. That is
    a least-distance problem, which non-negative least squares solves (Lawson and Hanson); β is its multipliers.
    """
    from scipy.optimize import nnls

    lengths, size = np.linalg.norm(a, axis=0), np.linalg.norm(z)
    scale = np.tile(np.where(lengths > 0, lengths, 1), 2)
    signed = np.hstack([a, -a]) / scale
    # A column whose bound is below −1 can never enter; cutting it there keeps the system well scaled.
    bounds = np.maximum((z @ signed - penalty / scale) / size, -2)
    weights, _ = nnls(np.vstack([signed, bounds]), np.eye(1, len(a) + 1, len(a))[0], maxiter=30 * len(bounds))
    positive, negative = np.split(weights * size / (1 - bounds @ weights) / scale, 2)
    return positive - negative


def _finish(a: Array, z: Array, penalty: float, guess: Array) -> Array:
    """`_solve_exactly` on the columns that a guess makes likely, and again with any other that should have entered."""
    pulls = abs((z - a @ guess) @ a)
    chosen, coefficients = (guess != 0) | (pulls >= min(0.9 * penalty, pulls.max())), np.zeros_like(guess)
    while True:
        coefficients[chosen] = _solve_exactly(a[:, chosen], z, penalty)
        if not (missed := (abs((z - a @ coefficients) @ a) > penalty) & ~chosen).any():
            return coefficients
        chosen |= missed


def _paths(x: Array, y: Array, alphas: Array) -> tuple[Array, NDArray[np.bool_]]:
    """For one centred sample: coefficients `[column, alpha, output]`, and which alphas were solved."""
    n, width = x.shape
    coefficients, solved = np.zeros((width, len(alphas), y.shape[1])), np.ones(len(alphas), dtype=bool)
    gram = x.T @ x if width < min(n, 100 * len(alphas) * y.shape[1]) else None
    columns, r = np.asfortranarray(x) if gram is None else x, None if n > width else np.hstack([x, y])
    # Wide rows have many interpolants, and a smaller alpha than this could not choose among them for rounding.
    lengths = np.linalg.norm(x, axis=0) if width >= n else np.zeros(1)
    least = 1e-9 * lengths.min(where=lengths > 0, initial=lengths.max()) / n
    for output, response in enumerate(np.ascontiguousarray(y.T)):
        if not response.any():
            continue
        own = np.maximum(alphas, least * np.linalg.norm(response))
        coefficients[..., output], converged = _descend(columns, response, gram, response @ x, own)
        for index in np.flatnonzero(~converged).tolist():
            r = triangle(x[None], y[None], np.zeros(1), np.zeros(1))[0] if r is None else r
            with suppress(RuntimeError):  # The limit of iterations.
                coefficients[:, index, output] = _finish(
                    r[:, :width], r[:, width + output], n * own[index], coefficients[:, index, output]
                )
                converged[index] = True
        solved &= converged
    return coefficients, solved


class Lasso(LinearEstimator):
    """Minimises Σ(y − prediction)² / 2n + alpha·Σ|β|, with the intercept free. On classes it fits their indicators."""

    traits = Traits("Lasso", parametric=True, flexibility="low", interpretability="high")
    one_fit = frozenset({"alpha"})

    kind: Literal["lasso"] = kind_field()
    alpha: NonNegative = parameter(1.0, "The weight of the penalty; 0 is least squares.", larger="less flexible")

    def cost(self, shape: Shape) -> Cost:
        n, width, outputs = shape.n, shape.inputs.width, shape.layout.outputs
        size = min(n, width)
        passes = 8 if n > 1.5 * width else 200
        descent = outputs * (1e-5 + passes * width * (1e-8 + 4e-10 * size))
        fit = 1e-4 * outputs + n * width * (6e-9 + 3e-11 * size)
        return Cost(fit, 1e-9 * width, size**2, descent, width * outputs, call=2e-4 + 1e-5 * size)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> PenalisedFit:
        x, y, alphas = batch.x, batch.y, np.array([variant.alpha for variant in variants])
        x_centre, y_centre = centre(x) * self.intercept, centre(y) * self.intercept
        coefficients = np.zeros((len(x), x.shape[2], len(alphas), y.shape[2]))
        solved = np.ones((len(x), len(alphas)), dtype=bool)
        falling = np.argsort(-alphas)[: np.count_nonzero(alphas)]
        left = np.full(len(x), len(falling) > 0)
        if homotopy.pays(len(x), width := x.shape[2], len(falling)):
            products, left = cross_products(x, y, x_centre, y_centre)[:, :width], ~left
            for output in range(y.shape[2]):
                problems = products[..., :width], products[..., width + output], x.shape[1] * alphas[falling]
                coefficients[:, :, falling, output], done = homotopy.follow_paths(*problems)
                left |= ~done
        with unchecked():
            for each in np.flatnonzero(left).tolist():
                centred = x[each] - x_centre[each], y[each] - y_centre[each]
                coefficients[each][:, falling], solved[each, falling] = _paths(*centred, alphas[falling])
        happened = fill_unpenalised(coefficients, batch, alphas, intercept=self.intercept)
        if batch.task is Task.CLASSIFICATION and self.intercept:
            # Indicators shrunk one by one need not sum to 1. An equal shift mends that and keeps their order.
            present = y.max(1)[:, None, None]
            coefficients -= present * coefficients.sum(-1, keepdims=True) / present.sum(-1, keepdims=True)
        return PenalisedFit(x_centre, y_centre, coefficients, happened | {NOT_CONVERGED: ~solved})
