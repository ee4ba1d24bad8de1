"""K nearest neighbours."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from truerisk.core.definition import Count
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Batch, Cost, Estimator, Fit, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.neighbors import Neighborhoods, Query, Sizes
from truerisk.core.estimators.search import TIE_RATIO, search_seconds
from truerisk.core.estimators.windows import window_seconds
from truerisk.core.layout import Task
from truerisk.core.table import Array


class KnnFit(Fit):
    """One ordering of the neighbours and a cumulative sum serve every k."""

    chunk_cells = 1 << 18

    def __init__(self, batch: Batch, ks: list[int], standardized: bool) -> None:
        self.batch, self.ks, self.standardized = batch, np.array(ks), standardized
        sizes = Sizes(ks, batch.task is Task.CLASSIFICATION)
        self.replicates = [Neighborhoods(x, y, sizes) for x, y in zip(batch.x, batch.y, strict=True)]

    def predict(self, x: Array) -> Array:
        means = np.empty((self.batch.y.shape[2], len(self.replicates), x.shape[1], len(self.ks)))
        for index, neighborhoods in enumerate(self.replicates):
            neighborhoods.fill(means[:, index], Query(x[index % len(x)]))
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
        means = np.empty((self.batch.y.shape[2], len(points), len(self.ks)))
        self.replicates[0].fill(means, Query(points, self.batch.y[0, rows], weights))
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
        search = search_seconds(n, width, self.k + 1) + self.k * (2e-9 + 1e-9 * shape.layout.outputs)
        cost = Cost(3e-5 + 1e-8 * n * math.log2(n), search, n * (width + 2 + 2 * shape.layout.outputs))
        return replace(cost, predict=2e-7, value_predict=window_seconds(self.k)) if width == 1 and n > 1000 else cost

    def fit(self, batch: Batch, variants: Sequence[Self]) -> KnnFit:
        return KnnFit(batch, [variant.k for variant in variants], self.standardize)
