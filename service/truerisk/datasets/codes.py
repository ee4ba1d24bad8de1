"""Numbers that are probably not measurements. Only the sender can know, so they get a note and stay numbers."""

import re

import numpy as np
import pyarrow as pa

from truerisk.core.table import Array
from truerisk.datasets.grid import quoted

# What surveys write for "refused", "not asked" and "unknown".
_MISSING_CODE = re.compile(r"9*[6-9]|7+|8+")
_PADDED = re.compile(r"0[0-9]+")
_PROBED_CELLS = 200
_FEWEST_COUNTED_ROWS = 20


def suspicions(name: str, text: pa.Array, values: Array) -> list[str]:
    """Notes on a numeric column, whose cells were written as `text`."""
    notes = [
        f"In {quoted(name)}, {code:.0f} lies far from the other values, in {np.count_nonzero(values == code):,} of "
        "the rows. If it means that a value is missing, upload again with it in missing_values."
        for code in _far_codes(values)
    ]
    if padded := next(filter(_PADDED.fullmatch, text.slice(0, _PROBED_CELLS).drop_null().to_pylist()), None):
        notes.append(
            f"Column {quoted(name)} is read as numbers, but {quoted(padded)} looks like a code. If so, upload again "
            "with the type category in types."
        )
    if len(values) >= _FEWEST_COUNTED_ROWS and values[1] - values[0] == 1 and (np.diff(values) == 1).all():
        notes.append(
            f"Column {quoted(name)} goes up by one in each row. If it only numbers them, leave it out of a sample's "
            "features."
        )
    return notes


def _far_codes(values: Array) -> list[float]:
    """Codes that are a column's only negative values, or over three times as large as any other."""
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    codes = []
    if _is_code(-lowest) and highest >= 0:
        negatives = np.unique(values[values < 0])
        if all(_is_code(-each) for each in negatives):
            codes += negatives.tolist()
        elif lowest <= -99 and lowest < 3 * negatives[1]:
            codes.append(lowest)
    if highest >= 77 and _is_code(highest):
        large = np.unique(values[values > highest / 3])
        if lowest < large[0] and all(map(_is_code, large)):
            codes += large.tolist()
    return codes


def _is_code(value: float) -> bool:
    return float(value).is_integer() and bool(_MISSING_CODE.fullmatch(f"{value:.0f}"))
