"""What the sender of a file is shown, to check how it was read."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from truerisk.core.table import Column
from truerisk.datasets.stored import UploadedTable

PREVIEW_ROWS = 5
SHOWN_LEVELS = 20


class ColumnSummary(BaseModel):
    """One column of a data set."""

    name: str = Field(description="The name to use in a sample's `target` and `features`.")
    type: Literal["number", "category"] = Field(description="How the column was read.")
    missing: int = Field(description="Rows with no value.")
    default_feature: bool = Field(description="False for row labels and empty columns, which must be asked for.")
    minimum: float | None = Field(None, description="A number's lowest value; a code such as -99 shows here.")
    maximum: float | None = Field(None, description="A number's highest value.")
    level_count: int | None = Field(None, description="How many levels a category has.")
    levels: list[str] | None = Field(None, description=f"A category's first {SHOWN_LEVELS} levels, in sorted order.")


class TableSummary(BaseModel):
    """How a file was read."""

    rows: int = Field(description="Rows of data.")
    columns: list[ColumnSummary] = Field(description="The columns, in the file's order.")
    preview: list[dict[str, float | str | None]] = Field(description="The first rows; a missing value is null.")
    notes: list[str] = Field(description="What was left out, merged or renamed, and numbers that look like codes.")


def describe(table: UploadedTable) -> TableSummary:
    return TableSummary(
        rows=table.rows,
        columns=[_summarise(column) for column in table.columns],
        preview=[
            {column.name: _cell(column, row) for column in table.columns}
            for row in range(min(table.rows, PREVIEW_ROWS))
        ],
        notes=list(table.notes),
    )


def _summarise(column: Column) -> ColumnSummary:
    missing = int(np.count_nonzero(np.isnan(column.values)))
    has_range = column.levels is None and missing < len(column.values)
    return ColumnSummary(
        name=column.name,
        type="number" if column.levels is None else "category",
        missing=missing,
        default_feature=not column.is_row_label,
        minimum=np.nanmin(column.values) if has_range else None,
        maximum=np.nanmax(column.values) if has_range else None,
        level_count=None if column.levels is None else len(column.levels),
        levels=None if column.levels is None else list(column.levels[:SHOWN_LEVELS]),
    )


def _cell(column: Column, row: int) -> float | str | None:
    value = float(column.values[row])
    if np.isnan(value):
        return None
    return value if column.levels is None else column.levels[int(value)]
