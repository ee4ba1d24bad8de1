"""Typed columns: what an uploaded file, or the rows in a request, become."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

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

    @cached_property
    def digest(self) -> str:
        """The same for equal content, however it arrived."""
        return digest_of(*(part for each in self.columns for part in (repr((each.name, each.levels)), each.values)))


def digest_of(*parts: str | NDArray[np.generic]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode() if isinstance(part, str) else np.ascontiguousarray(part).data)
    return digest.hexdigest()[:32]
