"""The best cut of every node in a level. One sort orders all their rows, in each column that they may use."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from truerisk.core.estimators.trees.columns import CELLS_AT_ONCE, Columns
from truerisk.core.estimators.trees.draws import drawn_columns, first_to_vary
from truerisk.core.estimators.trees.gains import LEAST_GAIN, Gains
from truerisk.core.estimators.trees.level import LOW_HALF, Level, mixed
from truerisk.core.estimators.trees.nodes import Mask
from truerisk.core.estimators.trees.sides import Indicators, Order, Prefixes, items_at
from truerisk.core.splitting import Indices
from truerisk.core.table import Array

# Gains are tied within this much for each of the node's rows.
TIE = 1e-12
# If fewer of the neighbouring values differ than this share, gains are found only where they do.
_FEW_CHANGES = 0.3
# Drawn indicators are searched apart if at most one column in so many is of another kind.
_MOSTLY_INDICATORS = 4


class Cuts(NamedTuple):
    """Cuts of nodes, each with the number of items that it sends left, and rows with the values on either side."""

    node: Indices
    gain: Array
    column: Indices
    left: Indices
    below: Indices
    above: Indices

    def take(self, chosen: Indices) -> "Cuts":
        return Cuts._make(each.take(chosen) for each in self)


@dataclass(frozen=True, eq=False)
class Search:
    """`tried` columns are drawn for each node, and a cut leaves at least `leaf` items on each side."""

    columns: Columns
    gains: type[Gains]
    tried: int
    leaf: int

    def best(self, level: Level) -> Cuts:
        """One cut for each node that has any, in the nodes' order. Of tied cuts, each is as likely."""
        found = [*self._candidates(level, None)] if self.tried == self.columns.width else self._among_drawn(level)
        cuts = found[0]
        if len(found) > 1:  # A node's columns may have been searched a few at a time.
            cuts = Cuts._make(map(np.concatenate, zip(*found, strict=True)))
            cuts = cuts.take(_near_best(cuts.gain, cuts.node, level))
        ticket = mixed(level.keys.take(cuts.node) + (cuts.column << 32) + cuts.left) & 2**62 - 2**32
        ticket += np.arange(1, len(ticket) + 1)
        winners = np.zeros(len(level.sizes), dtype=np.int64)
        np.maximum.at(winners, cuts.node, ticket)
        return cuts.take((winners.compress(winners) & LOW_HALF) - 1)

    def _among_drawn(self, level: Level) -> list[Cuts]:
        columns, drawn = self.columns, drawn_columns(level, self.columns.width, self.tried)
        plain = columns.categories.plain
        if _MOSTLY_INDICATORS * len(plain) > columns.width:
            found = [*self._candidates(level, drawn)]
        else:
            found, is_plain = [*self._candidates(level, drawn, indicators=True)], np.isin(drawn, plain)
            if (some := is_plain.sum(0) > 0).any():
                # The plain columns go first. An indicator among them only gives its cut twice.
                first = np.sort(np.where(is_plain, drawn, drawn + columns.width).compress(some, axis=1), axis=0)
                found += self._of_some(level.only(some), some, first[: is_plain.sum(0).max()] % columns.width)
        if columns.tied:
            # A node whose drawn columns are all constant goes on drawing.
            missed = np.ones(len(level.sizes), dtype=bool)
            for cuts in found:
                missed[cuts.node] = False
            if missed.any():
                found += self._of_some(rest := level.only(missed), missed, first_to_vary(rest, columns))
        return found

    def _of_some(self, some: Level, which: Mask, drawn: Indices) -> list[Cuts]:
        nodes = which.nonzero()[0]
        return [cuts._replace(node=nodes.take(cuts.node)) for cuts in self._candidates(some, drawn)]

    def _candidates(self, level: Level, drawn: Indices | None, *, indicators: bool = False) -> Iterator[Cuts]:
        """Cuts that include each node's best ones, in all columns, in those `drawn`, or in the `indicators` of those.

        They come from as many nodes at a time as suit the cache and a sort key.
        """
        columns, (plain, _, high) = self.columns, self.columns.categories
        slots = len(plain) + len(high) if drawn is None else len(high) if indicators else len(drawn)
        for nodes, part in level.spans(min(-(-CELLS_AT_ONCE // slots), 1 << 62 - 2 * columns.bits)):
            gains, own = self.gains(columns, part, self.leaf), None if drawn is None else drawn[:, nodes]
            found = [] if indicators else [*_in_columns(columns, own, gains)]
            if len(high) and (indicators or drawn is None):
                found.append(_of_indicators(columns, own, gains))
            yield from (cuts._replace(node=cuts.node + nodes.start) if nodes.start else cuts for cuts in found)


def _in_columns(columns: Columns, drawn: Indices | None, gains: Gains) -> Iterator[Cuts]:
    """The best cuts in the columns `drawn` `[slot, node]`, or in all the plain ones, for a few slots at a time."""
    level, (plain, ranks, _) = gains.level, columns.categories
    base = (level.node << 2 * columns.bits) + np.arange(len(level.rows))
    step = max(1, 2 * CELLS_AT_ONCE // len(base))
    for slot in range(0, len(plain if drawn is None else drawn), step):
        if drawn is None:
            keys = ranks[slot : slot + step].take(level.rows, axis=1)
        else:
            keys = columns.ranks_at(drawn[slot : slot + step].take(level.node, axis=1), level.rows)
        keys += base
        cuts = _between_values(Order(level, keys, columns.bits), gains, tied=columns.tied)
        slots = cuts.column + slot
        yield cuts._replace(column=plain.take(slots) if drawn is None else drawn[slots, cuts.node])


def _between_values(order: Order, gains_of: Gains, *, tied: bool) -> Cuts:
    """Cuts that send the lower values left, with slots for their columns."""
    changes, items = order.changes() if tied else None, len(order.level.rows)
    if changes is not None and np.count_nonzero(changes) < _FEW_CHANGES * changes.size:
        sides = Prefixes(order, ends := changes.ravel().nonzero()[0])
        own = best = _near_best(gains := gains_of(sides), sides.node, order.level)
        end = ends.take(best)
    else:
        gains = gains_of(sides := Prefixes(order))
        end = best = _near_best(gains if changes is None else gains * changes, sides.node, order.level)
        own = items_at(end, order.level)
    node, count = sides.node.take(own), sides.count.take(own)
    return Cuts(node, gains.take(best), end // items, count, order.rows(end), order.rows(end + 1))


def _of_indicators(columns: Columns, drawn: Indices | None, gains_of: Gains) -> Cuts:
    """Cuts that send one level of a category right."""
    level = gains_of.level
    sides = Indicators(level, columns.categories.high.take(level.rows, axis=1), columns.width, drawn)
    best = _near_best(gains := gains_of(sides), sides.node, level)
    node, column = sides.node.take(best), sides.column.take(best)
    below, above = columns.extremes[:, column, level.rows.take(level.starts.take(node)) // columns.n]
    return Cuts(node, gains.take(best), column, level.sizes.take(node) - sides.count.take(best), below, above)


def _near_best(gains: Array, node: Indices, level: Level) -> Indices:
    """The flat places of the gains `[cut]` or `[slot, item]` that tie with their nodes' best."""
    if gains.ndim == 2:
        best = np.maximum.reduceat(gains.max(0), level.starts)
    else:
        np.maximum.at(best := np.zeros(len(level.sizes)), node, gains)
    bar = np.maximum(best - TIE * level.sizes, LEAST_GAIN)
    return (gains >= bar.take(node)).ravel().nonzero()[0]
