"""A linear fit as a textbook writes it: named terms in the data's own units, with each first level as the reference."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from truerisk.core.analyses.units import units
from truerisk.core.estimators.base import Estimator
from truerisk.core.estimators.gaussian import Lda
from truerisk.core.estimators.inputs import Inputs, centre
from truerisk.core.estimators.learner import Learner, Trained
from truerisk.core.estimators.least_squares import GRAM_CONDITION, RANK_TOLERANCE, cross_products, triangle
from truerisk.core.estimators.linear import LeastSquaresFit, Linear, LinearFit, LinearScores
from truerisk.core.estimators.logistic import Logistic
from truerisk.core.estimators.replicates import ReplicateFits
from truerisk.core.estimators.svm import LinearSvm, SvmModel
from truerisk.core.table import Array

INTERCEPT = "intercept"
_CONDITION = 1e9
_CELLS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions that span the terms and are orthonormal over each replicate's rows, padded with zeros.

    `raw` `[replicate, term, function]` holds their coefficients, and `values()` is `[replicate, function, row]`.
    `free` `[replicate, term]` marks the coefficients that the rows do not determine.
    """

    raw: Array
    free: Any
    rank: Any
    values: Callable[[], Array]


class Terms(ABC):
    """Each sweep value uses the first `counts` of the `names`. Each of the `outputs` has a coefficient for each.

    An output is a class and the class that it is set against, by their places; None where there is none.
    """

    names: list[str]
    counts: list[int]

    def __init__(self, learner: Learner) -> None:
        estimator, classes = learner.estimator, learner.shape.layout.classes
        self.intercept = not (isinstance(estimator, Estimator) and estimator.through_origin)
        self.outputs: list[tuple[int, int | None]] = [(0, None)]
        if classes is None:
            return
        if isinstance(estimator, LinearSvm):
            self.outputs = [(second, first) for first, second in combinations(range(len(classes)), 2)]
        elif isinstance(estimator, Logistic | Lda):
            self.outputs = [(each, 0) for each in range(1, len(classes))]
        else:
            self.outputs = [(each, None) for each in range(len(classes) == 2, len(classes))]

    def contrast(self, values: Array) -> Array:
        """From the fit's outputs `[..., output]` to the table's."""
        chosen = values[..., [each for each, _ in self.outputs]]
        return chosen - values[..., :1] if self.outputs and self.outputs[0][1] is not None else chosen

    @abstractmethod
    def estimates(self, trained: Trained) -> Array:
        """`[replicate, term, sweep value, output]`."""

    @abstractmethod
    def basis(self, trained: Trained, count: int) -> Basis: ...


def raw_slopes(trained: Trained, fit: LinearFit, inputs: Inputs, *, blend: bool) -> Array:
    """The fit's coefficients with `standardize` undone. With `blend`, an unseen level has the mean of the seen ones."""
    shift, scale = units(trained)
    slopes = fit.coefficients / scale.mT[..., None]
    for term in inputs.categories if blend else ():
        own = term.columns
        highest = trained.batch.x[..., own].max(1, keepdims=True) * scale[..., own] + shift[..., own]
        seen = (highest > 1e-9).mT[..., None]
        blended = (slopes[:, own] * seen).sum(1, keepdims=True) / seen.sum(1, keepdims=True)
        slopes[:, own] = np.where(seen, slopes[:, own], blended)
    return slopes


class LinearTerms(Terms):
    """Without an intercept the first category keeps all its levels, since they stand in for it."""

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        self.inputs = inputs = learner.shape.inputs
        self._references = [term.columns.start for term in inputs.categories[not self.intercept :]]
        self._kept = np.delete(np.arange(inputs.width), self._references)
        self.names = [INTERCEPT] * self.intercept + [inputs.names[column] for column in self._kept]
        widths = [each.width(inputs) if isinstance(each, Linear) else inputs.width for each in learner.variants]
        self.counts = (self.intercept + np.searchsorted(self._kept, widths)).tolist()

    def _linear(self, fit: Any) -> LinearFit:
        if isinstance(fit, ReplicateFits):
            return self._margins(fit)
        fit = fit.scores if isinstance(fit, LinearScores) else fit
        return LinearFit(fit.x_centre, self.contrast(fit.y_centre), self.contrast(fit.coefficients))

    def _margins(self, fit: ReplicateFits) -> LinearFit:
        """A linear SVM's decisions, each turned to be positive for the later class of its pair."""
        model, held = fit.models[0], fit.outputs[0].tolist()
        weights = np.full((1 + self.inputs.width, len(self.outputs)), np.nan)
        middle = np.zeros((1, self.inputs.width))
        if isinstance(model, SvmModel):
            middle, found = model.centre, np.vstack([model.intercepts, model.weights])
            places = {output: place for place, output in enumerate(self.outputs)}
            if self.inputs.layout.classes is None:
                weights = found
            for (first, second), column in zip(combinations(held, 2), found.T, strict=False):
                weights[:, places[max(first, second), min(first, second)]] = column if first > second else -column
        return LinearFit(middle[None], weights[None, :1], weights[None, 1:, None])

    def estimates(self, trained: Trained) -> Array:
        fit, (shift, scale) = self._linear(trained.fit), units(trained)
        slopes = raw_slopes(trained, fit, self.inputs, blend=self.intercept)
        constant = fit.y_centre[:, :, None] - np.einsum(
            "rac,rcvo->ravo", fit.x_centre + shift / scale, fit.coefficients
        )
        for term in self.inputs.categories[not self.intercept :]:
            reference = slopes[:, term.columns.start, None].copy()
            constant = constant + reference
            slopes[:, term.columns] -= reference
        if self.intercept:
            return np.concatenate([constant, slopes[:, self._kept]], axis=1)
        if self.inputs.categories:
            slopes[:, self.inputs.categories[0].columns] += constant
        return slopes[:, self._kept]

    def basis(self, trained: Trained, count: int) -> Basis:
        x, fit, (shift, scale) = trained.batch.x, trained.fit, units(trained)
        kept, n = self._kept[: count - self.intercept], x.shape[1]
        if isinstance(fit, LeastSquaresFit):
            middle, r = fit.x_centre, fit.r[..., kept]
        else:
            middle = centre(x) * self.intercept
            r = _root(x, middle, kept)
        # Each coefficient as a combination of the slopes on the fit's own columns.
        combinations = np.eye(len(kept)) / scale[..., kept]
        if self.intercept:
            combinations = np.concatenate([-(middle + shift / scale)[..., kept], combinations], axis=1)
        whiteners, rank, free = _whiten(r, combinations)
        raw = combinations @ whiteners
        if self.intercept:
            raw = np.concatenate([np.zeros((len(x), count, 1)), raw], axis=2)
            raw[:, 0, 0] = n**-0.5

        def values() -> Array:
            functions = np.empty((len(x), raw.shape[2], n))
            padded = np.zeros((len(x), whiteners.shape[2], x.shape[2]))
            functions[:, : self.intercept], padded[..., kept] = n**-0.5, whiteners.mT
            step = max(256, _CELLS_AT_ONCE // x[:, 0].size)
            for start in range(0, n, step):
                rows = slice(start, start + step)
                functions[:, self.intercept :, rows] = padded @ (x[:, rows] - middle).mT
            return functions

        return Basis(raw, free, rank + self.intercept, values)


def _root(x: Array, middle: Array, kept: Any) -> Array:
    """R with Rᵀ·R the `kept` columns' cross products about `middle`; by Cholesky where that loses nothing."""
    gram = cross_products(x, x[..., :0], middle, np.zeros(1))[:, kept[:, None], kept]
    lengths = np.sqrt(np.diagonal(gram, axis1=1, axis2=2))[:, None]
    if lengths.all() and (np.linalg.eigvalsh(gram / lengths / lengths.mT) > 1 / GRAM_CONDITION).all():
        return np.asarray(np.linalg.cholesky(gram), float).mT
    return triangle(x, x[..., :0], middle, np.zeros(1))[..., kept]


def _whiten(r: Array, combinations: Array) -> tuple[Array, Any, Any]:
    """For each `r`: a W that makes `r @ W` orthonormal or 0, the rank, and which combinations it leaves free."""
    replicates, rows, size = r.shape
    lengths = np.linalg.norm(r, axis=1, keepdims=True)
    scale = np.where(lengths > 0, lengths, 1)
    scaled, inverse = r / scale, np.zeros((replicates, size, min(rows, size)))
    rank, free = np.full(replicates, size), np.zeros(combinations.shape[:2], dtype=bool)
    sound: Any = np.full(replicates, size == 0)
    if 0 < size <= rows:
        square = np.linalg.qr(scaled, mode="r") if np.tril(scaled, -1).any() else scaled[:, :size]
        sound = (abs(np.diagonal(square, axis1=1, axis2=2)) > 1 / _CONDITION).all(1)
        inverse[sound] = np.linalg.inv(square[sound])
        sound &= abs(inverse).max((1, 2)) < _CONDITION
    if not sound.all():
        _, singular, vt = np.linalg.svd(scaled[~sound], full_matrices=False)
        spanned = singular > RANK_TOLERANCE * singular.max(1, keepdims=True, initial=1)
        vt = vt * spanned[..., None]
        inverse[~sound], rank[~sound] = vt.mT / np.where(spanned, singular, 1)[:, None], spanned.sum(1)
        asked = (combinations / scale)[~sound]
        free[~sound] = np.linalg.norm(asked - asked @ vt.mT @ vt, axis=2) > 1e-8 * np.linalg.norm(asked, axis=2)
        # A constant column has no length against which to judge.
        free |= (combinations * (lengths == 0)).any(2)
    return inverse / scale.mT, rank, free
