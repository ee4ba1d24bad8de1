"""K nearest neighbours."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np

from truerisk.core.definition import Count
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Batch, Cost, Estimator, Fit, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.neighbors import TIE_RATIO, Neighborhoods, tree_pays
from truerisk.core.table import Array


class KnnFit(Fit):
    """One ordering of the neighbours and a cumulative sum serve every k."""

    chunk_cells = 1 << 18

    def __init__(self, batch: Batch, ks: list[int], standardized: bool) -> None:
        self.batch, self.ks, self.standardized = batch, np.array(ks), standardized
        self.replicates = [Neighborhoods(x, y, self.ks) for x, y in zip(batch.x, batch.y, strict=True)]

    def predict(self, x: Array) -> Array:
        means = np.empty((self.batch.y.shape[2], len(self.replicates), x.shape[1], len(self.ks)))
        step = max(1, (1 << 15) // int(self.ks.max()))
        for index, neighborhoods in enumerate(self.replicates):
            for start in range(0, x.shape[1], step):
                some = slice(start, start + step)
                means[:, index, some] = neighborhoods.means(x[index % len(x), some])
        return np.moveaxis(means, 0, -1)

    @cached_property
    def _squares(self) -> Array:
        return np.square(self.batch.x[0]).sum(0)

    def leave_one_out(self, x: Array, rows: slice) -> Array:
        points, n, weights = x[0], self.batch.x.shape[1], None
        refit = np.zeros(len(points), dtype=bool)
        if self.standardized and points.shape[1] > 1:
            # Each column's sum of squares without the row. Where next to nothing remains, the subtraction is lost.
            remaining = self._squares - np.square(points) * n / (n - 1)
            sound = remaining > 1e-4 * self._squares
            weights, refit = 1 / np.where(sound, remaining, 1), (~sound & (self._squares > 0)).any(1)
        means = self.replicates[0].means(points, self.batch.y[0, rows], weights)
        means[:, refit] = np.nan
        return np.moveaxis(means, 0, -1)[None]

    def neighbors(self, point: Array) -> list[list[tuple[int, float, float]]]:
        """For each k, the first replicate's rows that vote at a point, each with its distance and its weight."""
        squares = np.square(self.batch.x[0] - point).sum(1)
        order = np.argsort(squares, kind="stable")
        ordered = squares[order]
        runs = np.concatenate([[0], np.cumsum(ordered[1:] > ordered[:-1] * TIE_RATIO)])
        found = []
        for k in self.ks.tolist():
            first, after = (int(np.searchsorted(runs, runs[k - 1], side)) for side in ("left", "right"))
            weights = [1 / k] * first + [(k - first) / (after - first) / k] * (after - first)
            found.append(list(zip(order[:after].tolist(), np.sqrt(ordered[:after]).tolist(), weights, strict=True)))
        return found


class Knn(Estimator):
    """The mean response, or the class shares, of the k nearest training rows by Euclidean distance."""

    traits = Traits("K nearest neighbours", parametric=False, flexibility="high", interpretability="low")
    one_fit = frozenset({"k"})

    kind: Literal["knn"] = kind_field()
    k: Count = parameter(5, "The number of neighbours.", larger="less flexible")

    @property
    def leaves_one_out(self) -> bool:
        return True

    def check(self, shape: Shape) -> None:
        if self.k > shape.n:
            raise Refusal("/k", f"k is {self.k}, but {shape.holder} has only {shape.n} rows")

    def cost(self, shape: Shape) -> Cost:
        n, width = shape.n, shape.inputs.width
        by_tree = (4e-7 + 1.2e-7 * self.k) * 1.45 ** min(width - 1, 40)
        search = by_tree if tree_pays(n, width, self.k) else n * (5e-9 + 5e-10 * width)
        return Cost(1e-4 + 3e-8 * n * math.log2(n), search + 5e-9 * self.k * shape.layout.outputs)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> KnnFit:
        return KnnFit(batch, [variant.k for variant in variants], self.standardize)
