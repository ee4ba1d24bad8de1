"""The best cut of every node in a level. One sort orders all their rows, in each column that they may use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from truerisk.core.estimators.trees.columns import CELLS_AT_ONCE, Columns
from truerisk.core.estimators.trees.gains import LEAST_GAIN, Gains
from truerisk.core.estimators.trees.level import Keys, Level, mixed
from truerisk.core.estimators.trees.sides import Prefixes, Runs, Sides
from truerisk.core.splitting import Indices
from truerisk.core.table import Array

# Gains are tied within this much for each of the node's rows.
TIE = 1e-12
_LOW_HALF = 2**32 - 1


class Cuts(NamedTuple):
    """Cuts of nodes, each with the number of items that it sends left, and the rows on either side of it."""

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
        found = list(self._candidates(level, self._drawn))
        if self.tried < self.columns.width and self.columns.tied:
            found += self._second_chances(level, found)
        cuts = found[0] if len(found) == 1 else Cuts._make(map(np.concatenate, zip(*found, strict=True)))
        ticket = mixed(level.keys.take(cuts.node) + (cuts.column << 32) + cuts.left) & 2**62 - 2**32
        ticket += np.arange(1, len(ticket) + 1)
        if len(found) > 1:  # A node's columns may have been searched a few at a time.
            best = np.zeros(len(level.sizes))
            np.maximum.at(best, cuts.node, cuts.gain)
            ticket *= cuts.gain >= (best - TIE * level.sizes).take(cuts.node)
        winners = np.zeros(len(level.sizes), dtype=np.int64)
        np.maximum.at(winners, cuts.node, ticket)
        return cuts.take((winners.compress(winners) & _LOW_HALF) - 1)

    def _shuffled(self, keys: Keys) -> Keys:
        """`[node, column]`: a random number for each column, whose low half is the column's own."""
        each = np.arange(self.columns.width)
        return mixed(keys[:, None] - each) & ~_LOW_HALF | each

    def _drawn(self, level: Level) -> Indices | None:
        if self.tried == self.columns.width:
            return None
        return np.sort(self._shuffled(level.keys))[:, : self.tried].T & _LOW_HALF

    def _first_to_vary(self, level: Level) -> Indices:
        ranks = self.columns.ranks.take(level.rows, axis=1)
        varies = np.minimum.reduceat(ranks, level.starts, axis=1) < np.maximum.reduceat(ranks, level.starts, axis=1)
        return np.where(varies.T, self._shuffled(level.keys), 2**63 - 1).argmin(1)[None]

    def _second_chances(self, level: Level, found: list[Cuts]) -> list[Cuts]:
        """A node whose drawn columns are all constant goes on drawing until it finds one that is not."""
        missed = np.ones(len(level.sizes), dtype=bool)
        for cuts in found:
            missed[cuts.node] = False
        nodes = missed.nonzero()[0]
        again = self._candidates(level.only(missed), self._first_to_vary) if len(nodes) else ()
        return [cuts._replace(node=nodes.take(cuts.node)) for cuts in again]

    def _candidates(self, level: Level, draw: Callable[[Level], Indices | None]) -> Iterator[Cuts]:
        """Cuts that include each node's best ones, from as many nodes at a time as suit the cache and a sort key."""
        columns, ends = self.columns, [0, len(level.sizes)]
        slots = self.tried if self.tried < columns.width else len(columns.merged.plain) + len(columns.merged.levels)
        step = min(-(-CELLS_AT_ONCE // slots), 1 << 62 - 2 * columns.bits)
        if level.starts[-1] >= step:
            ends[:1] = dict.fromkeys(level.starts.searchsorted(np.arange(0, level.starts[-1] + 1, step)).tolist())
        for first, last in pairwise(ends):
            part = level.span(first, last)
            for cuts in self._in_columns(part, draw(part)):
                yield cuts._replace(node=cuts.node + first) if first else cuts

    def _in_columns(self, level: Level, drawn: Indices | None) -> Iterator[Cuts]:
        """The best cuts in the columns `drawn` `[slot, node]`, or in all, for a few slots at a time."""
        columns, gains = self.columns, self.gains(self.columns, level, self.leaf)
        base = (level.node << 2 * columns.bits) + np.arange(len(level.rows))
        step = max(1, 2 * CELLS_AT_ONCE // len(base))

        def in_order(ranks: Indices) -> Keys:
            ranks += base
            ranks.sort()
            return ranks

        for slot in range(0, len(columns.merged.plain if drawn is None else drawn), step):
            if drawn is None:
                ranks = columns.merged.ranks[slot : slot + step].take(level.rows, axis=1)
            else:
                ranks = columns.ranks.take(
                    columns.cells(drawn[slot : slot + step].take(level.node, axis=1), level.rows)
                )
            cuts = self._between_values(Prefixes(level, in_order(ranks), columns.bits), gains)
            slots = cuts.column + slot
            yield cuts._replace(column=columns.merged.plain.take(slots) if drawn is None else drawn[slots, cuts.node])
        for slot in range(0, len(columns.merged.levels) if drawn is None else 0, step):
            ranks = columns.merged.levels[slot : slot + step].take(level.rows, axis=1)
            yield _of_levels(Runs(level, in_order(ranks), columns.bits), gains)

    def _between_values(self, sides: Prefixes, gains_of: Gains) -> Cuts:
        """With slots for columns."""
        level, gains, items = sides.level, gains_of(sides), len(sides.node)
        if self.columns.tied:
            gains *= sides.changes()
        cell = _near_best(gains, np.maximum.reduceat(gains.max(0), level.starts), sides)
        slot = cell // items
        place = cell - slot * items
        below, above = level.rows.take(sides.order.take(cell)), level.rows.take(sides.order.take(cell + 1))
        return Cuts(level.node.take(place), gains.take(cell), slot, sides.count.take(place), below, above)


def _of_levels(sides: Runs, gains_of: Gains) -> Cuts:
    """Cuts that send one level of a category right. One sort serves all its indicators."""
    level, gains = sides.level, gains_of(sides) * (sides.rank > 0)
    best = np.zeros(len(level.sizes))
    np.maximum.at(best, sides.node, gains)
    run = _near_best(gains, best, sides)
    node, count, end = sides.node.take(run), sides.count.take(run), sides.ends.take(run)
    # A row of another level: the one before the run or, where the run begins its node, the one after.
    beside = np.where((end + 1 - count) % len(level.rows) == level.starts.take(node), end + 1, end - count)
    below, above = level.rows.take(sides.order.take(beside)), level.rows.take(sides.order.take(end))
    return Cuts(node, gains.take(run), sides.rank.take(run) - 1, level.sizes.take(node) - count, below, above)


def _near_best(gains: Array, best: Array, sides: Sides) -> Indices:
    """The flat places of the cuts that tie with their nodes' best."""
    bar = np.maximum(best - TIE * sides.level.sizes, LEAST_GAIN)
    return (gains >= bar.take(sides.node)).ravel().nonzero()[0]
