"""The stored form of a data set: a NumPy archive with one array a column, and names and levels as JSON."""

import io
import json
from dataclasses import dataclass

import numpy as np

from truerisk.core.table import Column, Table


@dataclass(frozen=True, eq=False)
class UploadedTable(Table):
    """A table, with a note on each thing that reading it left out, merged or renamed."""

    notes: tuple[str, ...] = ()


def pack(table: UploadedTable) -> bytes:
    columns = [{"name": c.name, "levels": c.levels, "is_row_label": c.is_row_label} for c in table.columns]
    about = json.dumps({"columns": columns, "notes": table.notes}).encode()
    archive = io.BytesIO()
    np.savez(archive, *(_narrowed(column) for column in table.columns), about=np.frombuffer(about, np.uint8))
    return archive.getvalue()


def unpack(packed: bytes) -> UploadedTable:
    with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
        about = json.loads(archive["about"].tobytes())
        columns = tuple(
            Column(
                column["name"],
                archive[f"arr_{position}"].astype(np.float64, copy=False),
                None if column["levels"] is None else tuple(column["levels"]),
                column["is_row_label"],
            )
            for position, column in enumerate(about["columns"])
        )
    return UploadedTable(columns, tuple(about["notes"]))


def _narrowed(column: Column) -> np.ndarray:
    """The values in single precision where that loses nothing, as for counts and the indices of levels."""
    with np.errstate(over="ignore"):
        narrow = column.values.astype(np.float32)
    return narrow if np.all((narrow == column.values) | np.isnan(narrow)) else column.values
