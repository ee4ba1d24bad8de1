"""The cells of a file as text, before they have types."""

import unicodedata
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

# Both sets are in lower case. "None" or "unknown" can be an answer, so they mean missing only among numbers.
MISSING = frozenset(
    {"", "?", ".", "..", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "null", "<na>", "#na", "\\n", "nat"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv"}
)
MISSING_NUMBER = MISSING | {"-", "--", "---", "–", "—", "...", "…", "none", "missing", "unknown"}


@dataclass(frozen=True, eq=False)
class Cells:
    """One column's trimmed text, null where it is empty. `typed` marks what a workbook holds as numbers."""

    text: pa.Array
    typed: Mask | None = None

    def keep(self, rows: Mask) -> "Cells":
        return Cells(self.text.filter(rows), None if self.typed is None else self.typed[rows])


@dataclass(frozen=True, eq=False)
class Grid:
    """The rows below a header. `row_numbers` are those that a spreadsheet shows."""

    names: list[str]
    columns: list[Cells]
    row_numbers: NDArray[np.int64]
    notes: list[str]
    delimiter: str | None = None
    # Rows of a text file that have too few or too many cells, with that count, by row number.
    ragged: dict[int, int] = field(default_factory=dict)

    def keep(self, rows: Mask) -> Self:
        if rows.all():
            return self
        return replace(self, columns=[cells.keep(rows) for cells in self.columns], row_numbers=self.row_numbers[rows])

    def row(self, index: int) -> list[str]:
        return [cells.text[index].as_py() or "" for cells in self.columns]


def characters(text: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """A view of a column's bytes, end to end, and the offset at which each cell starts and the last one ends."""
    _, offsets, data = text.buffers()
    starts = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return np.frombuffer(data or b"", np.uint8)[: starts[-1]], starts


def edges(text: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Each cell's first and last byte, which tell cheaply whether it needs a closer look. Arbitrary for a null."""
    data, starts = characters(text)
    data = data if len(data) else np.zeros(1, np.uint8)
    return data.take(starts[:-1], mode="clip"), data.take(starts[1:] - 1, mode="clip")


def trimmed(text: pa.Array) -> pa.Array:
    """Without spaces around its cells, and with null for a cell of nothing else."""
    # As signed bytes, those of every kind of space are at most 32.
    if characters(text)[0].view(np.int8).min(initial=33) > 32:
        return text
    text = pc.utf8_trim_whitespace(text)
    return without(text, pc.equal(pc.binary_length(text), 0))


def without(text: pa.Array, unwanted: pa.Array) -> pa.Array:
    """`text`, with null where `unwanted` is true."""
    return pc.if_else(unwanted, None, text) if unwanted.true_count else text


def as_mask(flags: pa.Array) -> Mask:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def tidy(name: str) -> str:
    """A column's name with composed accents, single spaces and nothing invisible."""
    visible = "".join(c for c in name if c.isspace() or unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    return " ".join(unicodedata.normalize("NFC", visible).split())


def quoted(text: str) -> str:
    """A cell or a name as a message shows it."""
    return repr(text if len(text) <= 60 else text[:60] + "…")


def listed(texts: list[str], most: int = 10) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + more
