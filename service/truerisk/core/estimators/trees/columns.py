"""Training columns as ranks, so that sorting integers orders the rows of many nodes at once."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from truerisk.core.splitting import Indices
from truerisk.core.table import Array

# Rows times columns that are searched together, and stay in cache.
CELLS_AT_ONCE = 1 << 15
_FEWEST_LEVELS = 4


class Categories(NamedTuple):
    """The columns that are no category's indicators, with their ranks, and each row's `high` column in each category.

    That is the number of columns where none is high.
    """

    plain: Indices
    ranks: Indices
    high: Indices


class Columns:
    """A batch's columns `[column, row]`, and their values' ranks within each replicate.

    A sort key holds a node, a rank and an item, from its highest bits down. The last two take `bits` each.
    """

    def __init__(self, x: Array) -> None:
        _, self.n, self.width = x.shape
        values = np.ascontiguousarray(x.transpose(2, 0, 1)).reshape(-1, self.n)
        self.bits, self.tied = (self.n + CELLS_AT_ONCE).bit_length(), False
        ranks, step = np.zeros(values.shape, dtype=np.int64), max(1, CELLS_AT_ONCE // self.n)
        for start in range(0, len(values), step):
            some = values[start : start + step]
            order = some.argsort() + self.n * np.arange(len(some))[:, None]
            ordered = some.take(order)
            rises = ordered[:, 1:] > ordered[:, :-1]
            ranks[start : start + step].ravel()[order[:, 1:]] = rises.cumsum(1) << self.bits
            self.tied |= not rises.all()
        self.values, self.ranks = values.reshape(self.width, -1), ranks.reshape(self.width, -1)

    def cells(self, column: Indices, rows: Indices) -> Indices:
        """Flat indices into `values` and `ranks`."""
        return column * self.values.shape[1] + rows

    def ranks_at(self, column: Indices, rows: Indices) -> Indices:
        ranks = self._by_rows.take(column + rows * self.width).astype(np.int64)
        ranks <<= self.bits
        return ranks

    @cached_property
    def _by_rows(self) -> np.ndarray:
        """The ranks `[row, column]` in the fewest bytes, so that far more of them stay in cache."""
        return (self.ranks >> self.bits).T.astype(np.min_scalar_type(self.ranks.max() >> self.bits), order="C")

    @cached_property
    def categories(self) -> Categories:
        """Columns with two values count as one category's indicators as long as no row has the higher in two."""
        groups: list[list[int]] = []
        taken = np.ones(self.ranks.shape[1], dtype=bool)
        for column in np.flatnonzero(self.ranks.max(1) <= 1 << self.bits).tolist():
            raised = self.ranks[column] > 0
            if not groups or (taken & raised).any():
                groups.append([])
                taken[:] = False
            groups[-1].append(column)
            taken |= raised
        if not (groups := [group for group in groups if len(group) >= _FEWEST_LEVELS]):
            return Categories(np.arange(self.width), self.ranks, self.ranks[:0])
        plain = np.delete(np.arange(self.width), np.concatenate(groups))
        high = np.full((len(groups), len(taken)), self.width)
        for own, group in zip(high, groups, strict=True):
            for column in group:
                own[self.ranks[column] > 0] = column
        return Categories(plain, self.ranks[plain], high)

    @cached_property
    def extremes(self) -> Indices:
        """`[2, column, replicate]`: a row with the lowest value, and one with the highest."""
        ranks = self.ranks.reshape(self.width, -1, self.n)
        return np.array([ranks.argmin(2), ranks.argmax(2)]) + self.n * np.arange(ranks.shape[1])

    @cached_property
    def x_log_x(self) -> Array:
        """For every count of rows, in bits."""
        counts = np.arange(self.n + 1)
        return xlogy(counts, counts) / np.log(2)
