"""Typed columns: what an uploaded file, or the rows in a request, become."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Column:
    """One column. A category's `values` index its sorted `levels`; a missing cell is NaN."""

    name: str
    values: Array
    levels: tuple[str, ...] | None = None
    # An unnamed first column, or text that never repeats: left out of a sample's default features.
    is_row_label: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, with distinct names."""

    columns: tuple[Column, ...]

    @property
    def rows(self) -> int:
        return len(self.columns[0].values)
