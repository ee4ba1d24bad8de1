"""The columns that each node of a forest may use."""

import numpy as np

from truerisk.core.estimators.trees.columns import CELLS_AT_ONCE, Columns
from truerisk.core.estimators.trees.level import LOW_HALF, Keys, Level, mixed
from truerisk.core.estimators.trees.sides import Indicators
from truerisk.core.splitting import Indices


def _lots(keys: Keys, column: Indices) -> Keys:
    """A random number for a node's column, whose low half is the column's own. The least are drawn first."""
    return mixed(keys - column) & ~LOW_HALF | column


def drawn_columns(level: Level, width: int, count: int) -> Indices:
    """`[slot, node]`."""
    step, each = -(-CELLS_AT_ONCE // width), np.arange(width)
    pieces = (_lots(level.keys[start : start + step, None], each) for start in range(0, len(level.keys), step))
    return np.concatenate([np.sort(lots)[:, :count].T & LOW_HALF for lots in pieces], axis=1)


def first_to_vary(level: Level, columns: Columns) -> Indices:
    """`[1, node]`: what a node finds if it goes on drawing until a column is not constant on its rows."""
    (plain, ranks, high), least = columns.categories, np.full(len(level.sizes), 2**63 - 2**32)
    for nodes, part in level.spans(-(-CELLS_AT_ONCE // (len(plain) + len(high)))):
        own = ranks.take(part.rows, axis=1)
        slot, item = (own != own.take(part.starts.take(part.node), axis=1)).nonzero()
        levels = Indicators(part, high.take(part.rows, axis=1), columns.width, None)
        varies = levels.count < part.sizes.take(levels.node)
        node, column = (
            np.append(part.node.take(item), levels.node[varies]),
            np.append(plain[slot], levels.column[varies]),
        )
        np.minimum.at(least[nodes], node, _lots(part.keys.take(node), column))
    return least[None] & LOW_HALF
