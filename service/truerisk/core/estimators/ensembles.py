"""Sums of trees: bagging, random forests and gradient boosting. One fit serves every number of trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from truerisk.core.definition import Flag, integer, number
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Cost, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.classes import softmax
from truerisk.core.estimators.growing import (
    Grower,
    ImpurityTrees,
    Narrowing,
    RowPortion,
    Size,
    TreeEstimator,
    count_of,
    depth_field,
)
from truerisk.core.estimators.replicates import Model, Rows
from truerisk.core.estimators.scikit import unchecked
from truerisk.core.layout import Task
from truerisk.core.table import Array

TreeCount = Annotated[int, *integer(ge=1, le=100_000)]


@dataclass(frozen=True, eq=False)
class Member:
    """A tree, what each of its nodes adds `[node, output]`, and the outputs that it adds to."""

    tree: Any
    values: Array
    outputs: slice


@dataclass(eq=False)
class Ensemble(Model):
    """`start` plus the members of the first so many stages: their mean if `averaged`, else their sum."""

    narrowing: Narrowing
    stages: list[list[Member]]
    counts: list[int]
    start: Array
    averaged: bool

    def predict(self, x: Array) -> Array:
        singles, (counts, places) = self.narrowing(x), np.unique(self.counts, return_inverse=True)
        total, totals = np.zeros((len(x), len(self.start))), np.empty((len(counts), len(x), len(self.start)))
        for index, (first, last) in enumerate(zip([0, *counts], counts, strict=False)):
            for stage in self.stages[first:last]:
                for member in stage:
                    total[:, member.outputs] += member.values.take(member.tree.apply(singles), axis=0)
            np.add(total / last if self.averaged else total, self.start, out=totals[index])
        if not self.averaged and len(self.start) > 1:
            totals = softmax(totals)
        return (totals if counts.tolist() == self.counts else totals[places]).transpose(1, 0, 2)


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
        (grow, predict), trees = self.tree_seconds(shape, distinct), self.n_estimators
        cells = trees * (40 + self.nodes(distinct) * (8 + shape.layout.outputs))
        return Cost(2e-4 + trees * (grow + 2e-8 * shape.n), trees * predict, cells)

    def fit_rows(self, rows: Rows, variants: Sequence[Self]) -> Ensemble:
        grower, rng = self.grower(rows, self.max_depth), np.random.default_rng([rows.seed, 1])
        counts, n, stages = [variant.n_estimators for variant in variants], len(rows.x), []
        size = count_of(self.max_samples, n)
        with unchecked():
            for _ in range(max(counts)):
                drawn = rng.integers(n, size=size) if self.bootstrap else rng.permutation(n)[:size]
                tree = grower.grow(grower.target, np.bincount(drawn, minlength=n).astype(float))
                values = tree.value[:, 0]
                values *= grower.unit
                stages.append([Member(tree, values, slice(None))])
        return Ensemble(grower.narrowing, stages, counts, np.full(rows.y.shape[1], grower.level), averaged=True)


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
        classes, n = shape.layout.outputs, shape.n * self.subsample
        (grow, predict), trees = self.tree_seconds(shape, n), self.n_estimators * (classes if classes > 2 else 1)
        fit = 2e-4 + trees * (grow + shape.n * (predict + 2e-8))
        return Cost(fit, trees * predict, trees * (40 + 9 * self.nodes(n)))

    def fit_rows(self, rows: Rows, variants: Sequence[Self]) -> Ensemble:
        grower = Grower(rows, self, classify=False, max_depth=self.max_depth)
        counts, (n, outputs) = [variant.n_estimators for variant in variants], rows.y.shape
        rng, stages = np.random.default_rng([rows.seed, 1]), []
        start = rows.y.mean(0) if outputs == 1 else np.log(rows.y.mean(0))
        scores, size = np.tile(start, (n, 1)), count_of(self.subsample, n)
        with unchecked():
            for _ in range(max(counts)):
                weights = None if size == n else (rng.permutation(n) < size).astype(float)
                stages.append(self._stage(grower, rows.y, scores, weights))
        return Ensemble(grower.narrowing, stages, counts, start, averaged=False)

    def _stage(self, grower: Grower, y: Array, scores: Array, weights: Array | None) -> list[Member]:
        """Grow one stage and add it to `scores`. Two classes need one tree, for their log-odds."""
        outputs, members = y.shape[1], []
        predictions = scores if outputs == 1 else softmax(scores)
        for output in range(outputs == 2, outputs):
            p = predictions[:, output]
            tree = grower.grow((y[:, output] - p) / grower.unit, weights)
            leaves, values = tree.apply(grower.x), tree.value[:, 0]
            values *= self.learning_rate * grower.unit
            if outputs > 1:
                # One Newton step in each leaf (Friedman).
                curvature = np.bincount(leaves, p * (1 - p) * (1 if weights is None else weights), len(values))
                curvature *= (outputs / (outputs - 1) if outputs > 2 else 1) / tree.weighted_n_node_samples
                values /= np.where(curvature > 1e-150, curvature, np.inf)[:, None]
            members.append(Member(tree, values, slice(output, output + 1)))
            scores[:, output] += values[:, 0].take(leaves)
        return members
