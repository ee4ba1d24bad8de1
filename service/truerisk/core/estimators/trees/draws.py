"""The columns that each node of a forest may use."""

import numpy as np

from truerisk.core.estimators.trees.columns import CELLS_AT_ONCE, Columns
from truerisk.core.estimators.trees.level import LOW_HALF, Keys, Level, mixed
from truerisk.core.splitting import Indices


def _shuffled(keys: Keys, width: int) -> Keys:
    """`[node, column]`: a random number for each column, whose low half is the column's own."""
    each = np.arange(width)
    return mixed(keys[:, None] - each) & ~LOW_HALF | each


def drawn_columns(level: Level, width: int, count: int) -> Indices:
    """`[slot, node]`."""
    step = -(-CELLS_AT_ONCE // width)
    pieces = (_shuffled(level.keys[start : start + step], width) for start in range(0, len(level.keys), step))
    return np.concatenate([np.sort(each)[:, :count].T & LOW_HALF for each in pieces], axis=1)


def first_to_vary(level: Level, columns: Columns) -> Indices:
    """`[1, node]`: what a node finds if it goes on drawing until a column is not constant on its rows."""
    found = []
    for _, part in level.spans(-(-4 * CELLS_AT_ONCE // columns.width)):
        ranks = columns.ranks.take(part.rows, axis=1)
        varies = np.minimum.reduceat(ranks, part.starts, axis=1) < np.maximum.reduceat(ranks, part.starts, axis=1)
        found.append(np.where(varies.T, _shuffled(part.keys, columns.width), 2**63 - 1).argmin(1))
    return np.concatenate(found)[None]
