"""A single decision tree, read at any depth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from truerisk.core.estimators.base import Batch, Cost, Fit, Incident, Shape, Traits, kind_field
from truerisk.core.estimators.classes import absences_if_classes
from truerisk.core.estimators.trees.level import mixed
from truerisk.core.estimators.trees.nodes import Nodes, Points
from truerisk.core.estimators.trees.parameters import ImpurityTrees
from truerisk.core.table import Array


class TreeFit(Fit):
    """Each replicate's tree, grown to the greatest depth of a sweep."""

    chunk_cells = 1 << 17

    def __init__(self, batch: Batch, grown: Nodes, depths: list[int]) -> None:
        self._batch, self.grown, self._depths = batch, grown, depths
        # `[node, sweep value, output]`: the prediction where each depth limit stops the way to the node.
        self._table = grown.value[:, None]
        if len(depths) > 1:
            self._table, limits = self._table.repeat(len(depths), axis=1), np.array(depths)[:, None]
            for depth, forks in enumerate(grown.levels()):
                children = slice(grown.children[forks[0], 0], grown.children[forks[-1], 1] + 1)
                np.copyto(self._table[children], self._table.take(forks.repeat(2), axis=0), where=limits <= depth)

    def predict(self, x: Array) -> Array:
        return self._table.take(self.grown.leaves(np.arange(len(self._batch.x)), Points(x)), axis=0)

    def nodes(self, value: int = 0) -> Nodes:
        """The first replicate's tree at one value of the sweep."""
        return self.grown.cut(self.grown.depth < self._depths[value], trees=1)

    def incidents(self) -> dict[Incident, Any]:
        return absences_if_classes(self._batch)


class Tree(ImpurityTrees):
    """Recursive binary splits (CART). A leaf predicts its rows' mean response, or their class shares."""

    traits = Traits("Decision tree", parametric=False, flexibility="medium", interpretability="medium")
    one_fit = frozenset({"max_depth"})

    kind: Literal["tree"] = kind_field()

    def fits_once(self, name: str) -> bool:
        # With either of these, a shallow tree is not the top of a deep one.
        return super().fits_once(name) and not (self.max_leaf_nodes or self.ccp_alpha)

    def cost(self, shape: Shape) -> Cost:
        tree, table = self.tree_cost(shape, shape.n, shape.layout.outputs), self.nodes(shape.n) * shape.layout.outputs
        return replace(tree, cells=2 * tree.cells, value_fit=2e-9 * table, value_cells=table)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> TreeFit:
        depths = [variant.max_depth or 2**30 for variant in variants]
        grown = self.grower(batch, max(depths)).grow(mixed(np.array(batch.seeds())), batch.y.transpose(2, 0, 1))
        return TreeFit(batch, grown, depths)
