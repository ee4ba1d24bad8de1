"""Sums of trees: bagging, random forests and gradient boosting. One fit serves every number of trees."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from truerisk.core.definition import Flag, integer, number
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Batch, Cost, Fit, Incident, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.classes import absences_if_classes, softmax
from truerisk.core.estimators.trees.level import Keys, mixed
from truerisk.core.estimators.trees.nodes import PAIRS_AT_ONCE, Nodes, Points
from truerisk.core.estimators.trees.parameters import (
    ImpurityTrees,
    RowPortion,
    Size,
    TreeEstimator,
    count_of,
    depth_field,
)
from truerisk.core.layout import Task
from truerisk.core.splitting import Indices
from truerisk.core.table import Array

TreeCount = Annotated[int, *integer(ge=1, le=100_000)]
# The rows of all the trees of a forest that grow together.
_ITEMS_AT_ONCE = 1 << 16


class Ensemble(Fit):
    """Sums over the first so many stages. A stage has one tree for each replicate, or one for each class too."""

    chunk_cells = 1 << 18

    def __init__(self, batch: Batch, parts: list[Nodes], roots: list[Indices], counts: list[int], start: Array) -> None:
        """`roots` are each part's, `[stage, tree, replicate]`. The trees add to `start` `[tree, replicate, 1]`."""
        self._batch, self._start, (self._nodes, firsts) = batch, start, Nodes.joined(parts)
        self._roots = np.concatenate([own + first for own, first in zip(roots, firsts, strict=True)])
        self._counts, self._places = np.unique(counts, return_inverse=True)
        self._in_order = self._counts.tolist() == counts

    def _sums(self, x: Array) -> Array:
        """`[distinct count, tree, replicate, point, output]`."""
        points, roots, nodes = Points(x), self._roots, self._nodes
        sums = np.zeros((len(self._counts), *roots.shape[1:], x.shape[1], nodes.value.shape[1]))
        step, total = max(1, PAIRS_AT_ONCE // (roots[0].size * x.shape[1])), sums[0]
        # A count's sum starts from the one before it, so a sweep adds up in the same order as a single fit.
        targets = self._counts.searchsorted(np.arange(len(roots)), side="right").tolist()
        for first in range(0, len(roots), step):
            added = nodes.value.take(nodes.leaves(roots[first : first + step], points), axis=0)
            for stage, target in zip(added, targets[first : first + step], strict=True):
                total = np.add(total, stage, out=sums[target])
        return sums

    def _arranged(self, predictions: Array) -> Array:
        """From `[distinct count, replicate, point, output]`."""
        return np.moveaxis(predictions if self._in_order else predictions[self._places], 0, 2)

    def incidents(self) -> dict[Incident, Any]:
        return absences_if_classes(self._batch)


class Forest(Ensemble):
    def predict(self, x: Array) -> Array:
        sums = self._sums(x)[:, 0]
        sums /= self._counts[:, None, None, None]
        sums += self._start[0, ..., None]
        return self._arranged(sums)


class Boosted(Ensemble):
    def predict(self, x: Array) -> Array:
        scores = self._sums(x)[..., 0]
        scores += self._start
        return self._arranged(_from_scores(scores, self._batch.y.shape[2]))


def _from_scores(scores: Array, outputs: int) -> Array:
    """`[..., replicate, point, output]` from `[..., tree, replicate, point]`. Two classes have one, their log-odds."""
    scores = np.moveaxis(scores, -3, -1)
    if outputs == 2:
        scores = np.stack([np.minimum(-scores[..., 0], 0), np.minimum(scores[..., 0], 0)], axis=-1)
    return scores if outputs == 1 else softmax(scores)


def _starting_scores(y: Array) -> Array:
    """`[tree, replicate, 1]`, for the best constant fit. A class that the rows lack stays at −∞."""
    means = y.mean(1).T[..., None]
    if len(means) == 1:
        return means
    with np.errstate(divide="ignore"):
        return np.log(means if len(means) > 2 else means[1:] / means[:1])


def _randomness(batch: Batch, stages: int) -> tuple[list[np.random.Generator], Keys]:
    """A generator for each replicate's rows, and keys `[stage, 1, replicate]` for its trees."""
    seeds = batch.seeds()
    keys = mixed(mixed(np.array(seeds)) + np.arange(stages)[:, None, None])
    return [np.random.default_rng([seed, 1]) for seed in seeds], keys


class AveragedTrees(ImpurityTrees):
    """The mean of trees grown on resampled rows."""

    one_fit = frozenset({"n_estimators"})

    n_estimators: TreeCount = parameter(100, "The number of trees. More of them lower the variance.")
    max_samples: RowPortion = parameter(
        "all", "The rows drawn for each tree: a count, a share (1.0 is all, 1 is one) or `all`.", larger="more flexible"
    )
    bootstrap: Flag = Field(True, description="Whether the rows are drawn with replacement.")

    def check(self, shape: Shape) -> None:
        if (drawn := count_of(self.max_samples, shape.n)) > shape.n:
            raise Refusal("/max_samples", f"max_samples is {drawn:,}, but {shape.holder} has only {shape.n:,} rows")
        super().check(shape)

    def cost(self, shape: Shape) -> Cost:
        distinct = count_of(self.max_samples, shape.n) * (0.64 if self.bootstrap else 1)
        tree, trees = self.tree_cost(shape, distinct, shape.layout.outputs), self.n_estimators
        fit = trees * (1.2 * tree.fit + 2e-8 * shape.n)
        return Cost(fit, trees * tree.predict, trees * (10 + tree.cells), call=1.5 * tree.call)

    def _drawn(self, rng: np.random.Generator, trees: int, n: int) -> Indices:
        """`[tree, row]`: how often each row is drawn."""
        size = count_of(self.max_samples, n)
        if not self.bootstrap:
            return np.array([rng.permutation(n).argsort() < size for _ in range(trees)])
        rows = rng.integers(n, size=(trees, size)) + n * np.arange(trees)[:, None]
        return np.bincount(rows.ravel(), minlength=trees * n).reshape(trees, n)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> Forest:
        counts, (replicates, n, outputs) = [variant.n_estimators for variant in variants], batch.y.shape
        grower, (rngs, keys) = self.grower(batch, self.max_depth), _randomness(batch, max(counts))
        # Around a typical response, the mean of many trees loses no digits.
        start = np.partition(batch.y[..., 0], n // 2)[None, :, n // 2, None] * (batch.task is Task.REGRESSION)
        y, parts, roots = batch.y.transpose(2, 0, 1)[:, None, None] - start, [], []
        for some in np.array_split(keys, min(len(keys), 1 + keys.size * n * outputs // _ITEMS_AT_ONCE)):
            drawn = np.stack([self._drawn(rng, len(some), n) for rng in rngs], axis=1)
            parts.append(grower.grow(some, y, drawn[:, None]))
            roots.append(np.arange(some.size).reshape(-1, 1, replicates))
        return Forest(batch, parts, roots, counts, start)


class Bagging(AveragedTrees):
    """The mean of deep trees, each grown on a bootstrap sample. For classes it averages the leaves' class shares."""

    traits = Traits("Bagging", parametric=False, flexibility="high", interpretability="low")

    kind: Literal["bagging"] = kind_field()


class RandomForest(AveragedTrees):
    """Bagging in which each split may use only some columns, drawn afresh, so that the trees are less alike."""

    traits = Traits("Random forest", parametric=False, flexibility="high", interpretability="low")

    kind: Literal["random_forest"] = kind_field()

    def columns_tried(self, task: Task, width: int) -> int:
        return count_of(self.max_features or (max(1, width // 3) if task is Task.REGRESSION else "sqrt"), width)


class Boosting(TreeEstimator):
    """Gradient boosting: each stage adds a small tree fitted to what is left, under squared or log loss."""

    traits = Traits("Boosting", parametric=False, flexibility="high", interpretability="low")
    one_fit = frozenset({"n_estimators"})

    kind: Literal["boosting"] = kind_field()
    max_depth: Size | None = depth_field(3)
    n_estimators: TreeCount = parameter(100, "The number of stages.", larger="more flexible")
    learning_rate: Annotated[float, *number(gt=0, le=2)] = parameter(
        0.1, "The share of each tree that is added.", larger="more flexible"
    )
    subsample: Annotated[float, *number(gt=0, le=1)] = parameter(1.0, "The share of the rows drawn for each stage.")

    def cost(self, shape: Shape) -> Cost:
        tree, classes = self.tree_cost(shape, shape.n * self.subsample, 1), shape.layout.outputs
        trees = self.n_estimators * (classes if classes > 2 else 1)
        fit = trees * (0.8 * tree.fit + shape.n * tree.predict)
        return Cost(fit, trees * tree.predict, trees * (10 + tree.cells), call=self.n_estimators * tree.call)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> Boosted:
        counts, (replicates, n, outputs) = [variant.n_estimators for variant in variants], batch.y.shape
        grower, (rngs, keys) = self.grower(batch, self.max_depth), _randomness(batch, max(counts))
        own = slice(int(outputs == 2), None)
        y, points, size = batch.y.transpose(2, 0, 1)[own], Points(batch.x), count_of(self.subsample, n)
        roots, start = np.arange(len(y) * replicates).reshape(-1, replicates), _starting_scores(batch.y)
        scores, parts = start.repeat(n, axis=2), []
        classes = np.maximum(batch.y.any(1).sum(1, keepdims=True), 2)
        shrinking = 1 - 1 / classes if outputs > 2 else 1
        for stage in keys.repeat(len(y), axis=1):
            drawn = None if size == n else np.array([rng.permutation(n) < size for rng in rngs])
            p = scores if outputs == 1 else _from_scores(scores, outputs).transpose(2, 0, 1)[own]
            parts.append(trees := grower.grow(stage, (y - p)[None], drawn))
            leaves, values = trees.leaves(roots, points), trees.value[:, 0]
            values *= self.learning_rate
            if outputs > 1:  # One Newton step in each leaf (Friedman).
                weights = p * (1 - p) * (1 if drawn is None else drawn) / shrinking
                curvature = np.bincount(leaves.ravel(), weights.ravel(), len(values)) / trees.rows
                values /= np.where(curvature > 1e-150, curvature, np.inf)
            scores += values.take(leaves)
        return Boosted(batch, parts, [roots[None]] * len(parts), counts, start)
