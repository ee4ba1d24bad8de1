"""A single decision tree, read at any depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from truerisk.core.estimators.base import Batch, Cost, Shape, Traits, kind_field
from truerisk.core.estimators.growing import Grower, ImpurityTrees
from truerisk.core.estimators.replicates import Model, ReplicateFits, Rows
from truerisk.core.estimators.scikit import unchecked
from truerisk.core.table import Array

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Nodes:
    """A tree as arrays over its nodes, the root first. A point goes `left` if its `column` is at most `threshold`."""

    # Children, −1 at a leaf.
    left: Indices
    right: Indices
    column: Indices
    threshold: Array
    rows: Indices
    # The mean response or the class shares, `[node, output]`.
    value: Array


class TreeModel(Model):
    """One tree, grown to the greatest depth of a sweep.

    scikit-learn breaks ties between splits with random numbers that depend on how many nodes came before, and so
    on the depth limit. Two steps make each node's split depend on its rows and the seed alone. Row weights that
    differ in their last digits decide between different partitions, and `_choose_columns` between columns that
    give the same one.
    """

    def __init__(self, rows: Rows, grower: Grower, depths: list[int], *, all_columns: bool) -> None:
        super().__init__()
        n, rng = len(rows.x), np.random.default_rng([rows.seed, 1])
        # Sums of these weights are exact, so a pure node is still seen to be pure.
        weights = 1 + np.ldexp(rng.integers(1 << 14, size=n), n.bit_length() - 52)
        with unchecked():
            self.tree = grower.grow(grower.target, weights)
        self.narrowing, self.depths, self.x = grower.narrowing, depths, rows.x
        self.left, self.right = self.tree.children_left, self.tree.children_right
        self.depth = self.tree.compute_node_depths() - 1
        self.forks = np.flatnonzero(self.left >= 0)
        by_depth = self.forks[np.argsort(self.depth[self.forks], kind="stable")]
        family, ends = (
            np.array([by_depth, self.left[by_depth], self.right[by_depth]]),
            np.bincount(self.depth[by_depth]).cumsum(),
        )
        self._levels = [family[:, start:stop] for start, stop in pairwise([0, *ends.tolist()])]
        self._reached = leaves = self.tree.apply(grower.x)
        self._order = np.argsort(leaves.astype(np.min_scalar_type(len(self.left))), kind="stable")
        self._leaves = np.flatnonzero(self.left < 0)
        self._starts = np.searchsorted(leaves[self._order], self._leaves)
        totals = self._reduce(np.add, rows.y - grower.level)
        self.value = grower.level + totals / self.tree.n_node_samples[:, None]
        if all_columns and rows.x.shape[1] > 1:
            self._choose_columns(grower.x, rng)
        self._table = self.value[self._ancestors()]

    def _reduce(self, combine: np.ufunc, values: NDArray[np.floating]) -> NDArray[np.floating]:
        """`values` `[row, ·]` combined over each node's rows."""
        combined = np.empty((len(self.left), values.shape[1]), dtype=values.dtype)
        combined[self._leaves] = combine.reduceat(values.take(self._order, axis=0), self._starts)
        for level, left, right in reversed(self._levels):
            combined[level] = combine(combined.take(left, axis=0), combined.take(right, axis=0))
        return combined

    def _choose_columns(self, x: NDArray[np.float32], rng: np.random.Generator) -> None:
        """Split each node by a column drawn from all that part its rows in the same way."""
        (n, width), forks = x.shape, self.forks
        lowest = self._reduce(np.minimum, np.hstack([x, -x, np.arange(n, dtype=np.float32)[:, None]]))
        left, right = self.left[forks], self.right[forks]
        # The first `width` candidates put the left child below the right one, and the rest the reverse.
        above = np.hstack([lowest[right, :width], lowest[left, :width]])
        below = -np.hstack([lowest[left, width:-1], lowest[right, width:-1]])
        # A node is known by its first row and its depth, whatever else has been grown.
        draws = rng.random((2, 1, width))
        name = lowest[forks, -1:].astype(float) + n * self.depth[forks, None]
        priority = (draws[0] + name * draws[1]) % 1
        chosen = np.where(below < above, np.hstack([priority, priority]), -1).argmax(1)
        each, swapped = np.arange(len(forks)), chosen >= width
        self.tree.feature[forks] = chosen % width
        self.tree.threshold[forks] = (below[each, chosen].astype(float) + above[each, chosen]) / 2
        self.left[forks], self.right[forks] = np.where(swapped, right, left), np.where(swapped, left, right)

    def _ancestors(self) -> Indices:
        """`[node, sweep value]`: the node at which each depth limit stops the way to it."""
        # Wherever a limit binds the tree was grown depth first, so that node is the last one within the limit.
        within = self.depth <= np.array(self.depths)[:, None]
        return np.maximum.accumulate(within * np.arange(len(self.left)), axis=1).T

    def predict(self, x: Array) -> Array:
        return self._table.take(self.tree.apply(self.narrowing(x)), axis=0)

    def fitted(self, x: Array, rows: slice) -> Array:
        return self._table.take(self._reached[rows], axis=0)

    def nodes(self, value: int, y: Array, outputs: Indices) -> Nodes:
        """The tree at one depth of the sweep, with `y`'s outputs, and without splits of rows that all agree."""
        lowest, highest = (self._reduce(combine, np.hstack([self.x, y])) for combine in (np.minimum, np.maximum))
        width = self.x.shape[1]
        splits = (self.left >= 0) & (self.depth < self.depths[value]) & (lowest < highest)[:, width:].any(1)
        kept = np.zeros(len(splits), dtype=bool)
        kept[0], kept[self.left[splits]], kept[self.right[splits]] = True, True, True
        number, column = np.cumsum(kept) - 1, np.where(splits, self.tree.feature, 0)
        below, above = highest[self.left, column], lowest[self.right, column]
        threshold = np.where(splits, np.minimum(below / 2 + above / 2, np.nextafter(above, -np.inf)), np.nan)
        means = np.zeros((len(splits), y.shape[1]))
        means[:, outputs] = self.value
        left, right, column = (np.where(splits, each, -1) for each in (number[self.left], number[self.right], column))
        rows = self.tree.n_node_samples
        return Nodes(left[kept], right[kept], column[kept], threshold[kept], rows[kept], means[kept])


class TreeFit(ReplicateFits):
    def nodes(self, value: int = 0) -> Nodes:
        """The first replicate's tree at one value of the sweep."""
        model = self.models[0]
        assert isinstance(model, TreeModel)
        return model.nodes(value, self.batch.y[0], self.outputs[0])


class Tree(ImpurityTrees):
    """Recursive binary splits (CART). A leaf predicts its rows' mean response, or their class shares."""

    traits = Traits("Decision tree", parametric=False, flexibility="medium", interpretability="medium")
    one_fit = frozenset({"max_depth"})

    kind: Literal["tree"] = kind_field()

    def fits_once(self, name: str) -> bool:
        # With any of these, a shallow tree is not the top of a deep one.
        return super().fits_once(name) and not (self.max_features or self.max_leaf_nodes or self.ccp_alpha)

    def cost(self, shape: Shape) -> Cost:
        (grow, predict), nodes, outputs = self.tree_seconds(shape, shape.n), self.nodes(shape.n), shape.layout.outputs
        cells = nodes * (12 + 2 * outputs + shape.inputs.width)
        return Cost(5e-4 + 1.2 * grow, predict + 3e-9 * shape.inputs.width, cells, 2e-8 * nodes, nodes * outputs)

    def fit_rows(self, rows: Rows, variants: Sequence[Self]) -> TreeModel:
        depths, width = [variant.max_depth or 2**30 for variant in variants], rows.x.shape[1]
        all_columns = self.columns_tried(rows.task, width) == width
        return TreeModel(rows, self.grower(rows, max(depths)), depths, all_columns=all_columns)

    def fit_one_class(self, rows: Rows, variants: Sequence[Self]) -> TreeModel:
        return self.fit_rows(rows, variants)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> TreeFit:
        fits = super().fit(batch, variants)
        return TreeFit(batch, fits.models, fits.outputs, fits.values)
