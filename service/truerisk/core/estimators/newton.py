"""Maximum likelihood for class probabilities with linear log-odds, by Newton's method on a batch of samples."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from truerisk.core.table import Array

_MOST_STEPS = 200
_MOST_HALVINGS = 40
_FEW_PARAMETERS = 48
# The search ends when a step promises less log-likelihood than this. If that step would still move a row's
# log-odds by `_DRIFT`, the likelihood is flat towards infinity: the classes are separated.
_GAIN = 1e-11
_DRIFT = 0.05
_CELLS_AT_ONCE = 1 << 16


def contrasts(classes: int) -> Array:
    """`[class, class − 1]`, from free parameters to scores that sum to 0.

    The parameters' sum of squares is what scikit-learn penalises: that of the log-odds' coefficients for two
    classes, and that of every class's coefficients for more.
    """
    if classes == 2:
        return np.array([[-0.5], [0.5]])
    return np.linalg.qr(np.eye(classes)[:, :-1] - 1 / classes)[0]


@dataclass(frozen=True, eq=False)
class Likelihood:
    """`design` `[replicate, term, row]`, indicators `y` `[replicate, class, row]`, `penalty` `[replicate, term, term]`.

    Parameters are `[replicate, class − 1, term]`. The design's rows should be near orthonormal.
    """

    design: Array
    y: Array
    penalty: Array
    contrasts: Array

    def take(self, replicates: NDArray[np.bool_]) -> "Likelihood":
        return Likelihood(self.design[replicates], self.y[replicates], self.penalty[replicates], self.contrasts)

    def scores(self, parameters: Array) -> Array:
        free = parameters @ self.design
        return self.contrasts * free if free.shape[1] == 1 else self.contrasts @ free

    def evaluate(self, parameters: Array) -> tuple[Array, Array]:
        """The penalised negative log-likelihoods, and the probabilities `[replicate, class, row]`."""
        scores = self.scores(parameters)
        scores -= scores.max(1, keepdims=True)
        loss = (parameters @ self.penalty * parameters).sum((1, 2)) / 2 - np.einsum("rkn,rkn->r", scores, self.y)
        shares = np.exp(np.maximum(scores, -100, out=scores), out=scores)
        total = shares.sum(1, keepdims=True)
        shares /= total
        return loss + np.log(total).sum((1, 2)), shares

    def information(self, shares: Array) -> Array:
        """The Hessian, with the parameters flattened."""
        replicates, terms, n = self.design.shape
        free = self.contrasts.shape[1]
        hessian = np.zeros((replicates, free * terms, free * terms))
        blocks = hessian.reshape(replicates, free, terms, free, terms)
        step = max(4 * terms, _CELLS_AT_ONCE // (free * terms))
        for start in range(0, n, step):
            design, p = self.design[..., start : start + step], shares[..., start : start + step]
            if free == 1:
                weighted = design * np.sqrt(p[:, :1] * p[:, 1:])
                hessian += weighted @ weighted.mT
                continue
            # The covariance of a row's contrasts is their mean square less the square of their mean.
            squares = np.stack([design * p[:, k, None] @ design.mT for k in range(free + 1)], axis=-1)
            products = (self.contrasts[:, :, None] * self.contrasts[:, None]).reshape(free + 1, -1)
            blocks += (squares @ products).reshape(replicates, terms, terms, free, free).transpose(0, 3, 1, 4, 2)
            means = ((self.contrasts.T @ p)[:, :, None] * design[:, None]).reshape(replicates, free * terms, -1)
            hessian -= means @ means.mT
        for each in range(free):
            blocks[:, each, :, each] += self.penalty
        return hessian

    def step(self, parameters: Array, shares: Array) -> tuple[Array, Array]:
        """Newton's step, and twice the gain that it promises."""
        slope = (self.contrasts.T @ (self.y - shares)) @ self.design.mT - parameters @ self.penalty
        step, solved = self._iterate(slope, shares) if slope[0].size > _FEW_PARAMETERS else (slope, None)
        if solved is None:
            step = self._solve(slope, shares)
        elif not solved.all():
            step[~solved] = self.take(~solved)._solve(slope[~solved], shares[~solved])
        return step, (step * slope).sum((1, 2))

    def _iterate(self, slope: Array, shares: Array) -> tuple[Array, NDArray[np.bool_]]:
        """The step by conjugate gradients, which never form the Hessian; and where they found it soon enough."""
        step, residual, direction = np.zeros_like(slope), slope.copy(), slope.copy()
        square = np.square(slope).sum((1, 2), keepdims=True)
        goal = square * np.clip(square, 1e-8, 1e-2)
        for _ in range(min(slope[0].size // 3, 200)):
            if not (going := square > goal).any():
                break
            scores = self.scores(direction)
            scores -= (scores * shares).sum(1, keepdims=True)
            bent = self.contrasts.T @ (scores * shares) @ self.design.mT + direction @ self.penalty
            length = going * square / np.maximum((bent * direction).sum((1, 2), keepdims=True), 1e-150)
            step += length * direction
            residual -= length * bent
            last, square = square, np.square(residual).sum((1, 2), keepdims=True)
            direction = residual + going * square / np.maximum(last, 1e-300) * direction
        return step, (square <= goal).ravel()

    def _solve(self, slope: Array, shares: Array) -> Array:
        hessian = self.information(shares)
        diagonal = np.einsum("rii->ri", hessian)
        # Terms that are padding, and directions that separation has flattened, would make it singular.
        diagonal += 1e-14 * diagonal.max(1, keepdims=True) + 1e-16 * (len(self.contrasts) > 2) + 1e-100
        return np.asarray(np.linalg.solve(hessian, slope.reshape(len(slope), -1, 1)), float).reshape(slope.shape)


@dataclass(frozen=True, eq=False)
class Maximum:
    parameters: Array
    converged: NDArray[np.bool_]
    separated: NDArray[np.bool_]


def maximise(likelihood: Likelihood) -> Maximum:
    """Each replicate takes its own steps and stops by itself, so none depends on the rest of its batch."""
    replicates, terms, _ = likelihood.design.shape
    parameters = np.zeros((replicates, likelihood.contrasts.shape[1], terms))
    found = Maximum(parameters.copy(), np.zeros(replicates, dtype=bool), np.zeros(replicates, dtype=bool))
    active, (loss, shares) = np.arange(replicates), likelihood.evaluate(parameters)
    for _ in range(_MOST_STEPS):
        step, gain = likelihood.step(parameters, shares)
        if (done := gain < _GAIN).any():
            drifting = np.ptp(likelihood.scores(step), axis=1).max(1)[done] > _DRIFT
            found.parameters[active[done]] += step[done] * ~drifting[:, None, None]
            found.converged[active[done]], found.separated[active[done]] = True, drifting
            if done.all():
                break
            likelihood = likelihood.take(~done)
            active, parameters, step, loss = active[~done], parameters[~done], step[~done], loss[~done]
        for _ in range(_MOST_HALVINGS):
            new_loss, shares = likelihood.evaluate(parameters + step)
            if not (worse := ~(new_loss <= loss + 1e-12 * (1 + loss))).any():
                break
            step[worse] /= 2
        parameters, loss = parameters + step, new_loss
        found.parameters[active] = parameters
    return found
