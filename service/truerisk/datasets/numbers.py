"""Numbers as people write them. Each becomes the nearest double, as Python's `float` would give."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truerisk.core.table import Array
from truerisk.datasets.grid import MISSING_NUMBER, Cells, Mask, as_mask, characters, edges, without

MARKS = (".", ",")

# These patterns run in both Python's engine and Arrow's.
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_GROUPED = r"[1-9][0-9]{0,2}(?:MARK[0-9]{3})+"
_NUMERAL = {
    # A comma also groups lakhs and crores: 12,34,567.
    ".": rf"[+-]?(?:(?:[0-9]+|{_GROUPED.replace('MARK', '''[, ']''')}|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
    rf"(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}",
    ",": rf"[+-]?(?:(?:[0-9]+|{_GROUPED.replace('MARK', '''[. ']''')})(?:,[0-9]+)?|,[0-9]+){_EXPONENT}",
}
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CHF)"
_LOOSE = rf"[(<>~≤≥=+−–-]*\s?{_CURRENCY}?\s?[+−–-]?[.,]?\d[\d.,'’ ]*{_EXPONENT}\s?(?:%|{_CURRENCY})?[)+-]?"
_LOOKS_NUMERIC = re.compile(_LOOSE)
_FULL_WIDTH = r"^[ -~！-～\x{a0}\x{2009}\x{202f}\x{3000}€£¥₹₩₽−–’]*$"
_WITH_UNIT = re.compile(rf"[(+-]?({_CURRENCY} ?)?[(+-]?[\d.,' ]*\d{_EXPONENT}\)?( ?[^\d.,() +-][^\d()]{{0,7}})?[)-]?")

# How many cells are tried in Python before a whole column is.
_PROBE = 24


def looks_numeric(cell: str) -> bool:
    """Whether one cell is a number in some spelling."""
    return len(cell) < 400 and bool(_LOOKS_NUMERIC.fullmatch(unicodedata.normalize("NFKC", cell)))


@dataclass(frozen=True, eq=False)
class Readings:
    """A column's values under each decimal mark that fits all of its cells. Where none does, `strays` says why."""

    values: dict[str, Array]
    # The cells that do not fit the best mark, and how many do.
    strays: Mask | None = None
    numerals: int = 0
    unit: str = ""

    @property
    def is_ambiguous(self) -> bool:
        return len(self.values) == 2 and self.values["."] is not self.values[","]


def read_numbers(cells: Cells, missing: set[str], marks: tuple[str, ...]) -> Readings:
    """Read a column as numbers. `missing` has the sender's own words for a missing value, in lower case."""
    text = cells.text
    if cells.typed is None or not cells.typed.any():
        return _read_text(text, missing, marks)
    held = pc.if_else(cells.typed, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    written = _read_text(pc.if_else(cells.typed, None, text), missing, marks)
    merged = {id(values): np.where(cells.typed, held, values) for values in written.values.values()}
    values = {mark: merged[id(values)] for mark, values in written.values.items()}
    return Readings(values, written.strays, written.numerals + int(cells.typed.sum()), written.unit)


def read_codes(words: set[str], mark: str) -> Array:
    """The values of those words that are plain numbers."""
    numerals = [word for word in words if re.fullmatch(_NUMERAL[mark], word)]
    values = _parse_with(pa.array(numerals), mark) if numerals else None
    return np.empty(0) if values is None else values


def read_number(cell: str, mark: str) -> float:
    """One cell's value, or NaN."""
    values = _read_text(pa.array([cell or None], pa.string()), set(), (mark,)).values
    return float(values[mark][0]) if values else np.nan


def _read_text(text: pa.Array, missing: set[str], marks: tuple[str, ...]) -> Readings:
    # Arrow's cast is slow to refuse "NA" or "?".
    if not _marks_in(text, "nN?") and (values := _parse(text, marks)):
        return Readings(values)
    # A column of words has few distinct cells, so those are judged in its place. Measurements are not worth hashing.
    probe = text.slice(0, 1000)
    encoded = text.dictionary_encode() if 2 * len(probe.unique()) < len(probe) else None
    distinct = text if encoded is None else encoded.dictionary

    def spread(column: pa.Array) -> pa.Array:
        return column if encoded is None else column.take(encoded.indices)

    def parse(column: pa.Array) -> dict[str, Array]:
        return _parse(spread(column), marks) if _fits_probe(column, marks) else {}

    distinct = _without_missing(distinct, missing)
    if values := parse(distinct):
        return Readings(values)
    # Respelling is the slow way, and only cells with digits and few letters can gain from it.
    first, _ = edges(distinct)
    candidates = distinct.filter((first < ord("a")) | (first > ord("z")))
    if not pc.match_substring_regex(candidates, rf"^[^A-Za-z]*(?:{_CURRENCY}[^A-Za-z]*)?[0-9０-９]").true_count:
        return Readings({}, as_mask(spread(distinct).is_valid()))
    respelt, unit = _respell(distinct)
    if values := parse(respelt):
        return Readings(values, unit=unit)
    fits = max(
        (spread(pc.match_substring_regex(respelt, f"^{_NUMERAL[mark]}$")) for mark in marks), key=lambda f: f.true_count
    )
    return Readings({}, as_mask(pc.invert(fits)), fits.true_count, unit)


def _without_missing(text: pa.Array, missing: set[str]) -> pa.Array:
    _, last = edges(text)
    # No built-in word for a missing value ends in a digit.
    suspect = np.ones(len(text), bool) if missing else (last < ord("0")) | (last > ord("9"))
    words = pa.array(MISSING_NUMBER | missing, pa.string())
    suspect[suspect] = as_mask(pc.is_in(pc.utf8_lower(text.filter(suspect)), words))
    return without(text, pa.array(suspect))


def _probe(text: pa.Array) -> list[str]:
    return (text.slice(0, 50 * _PROBE).drop_null() if text.null_count else text).slice(0, _PROBE).to_pylist()


def _fits_probe(text: pa.Array, marks: tuple[str, ...]) -> list[str]:
    probe = _probe(text)
    return [mark for mark in marks if all(map(re.compile(_NUMERAL[mark]).fullmatch, probe))]


def _parse(text: pa.Array, marks: tuple[str, ...]) -> dict[str, Array]:
    """The values under each mark that fits every cell. Marks that agree share one array."""
    values: dict[str, Array] = {}
    for mark in _fits_probe(text, marks):
        if values and not _marks_in(text, ".,"):
            values[mark] = values["."]
        elif (parsed := _parse_with(text, mark)) is not None:
            is_same = values and np.array_equal(parsed, values["."], equal_nan=True)
            values[mark] = values["."] if is_same else parsed
    return values


def _parse_with(text: pa.Array, mark: str) -> Array | None:
    grouping = _marks_in(text, "., '".replace(mark, ""))
    # Without them, Arrow's cast checks all there is to check.
    if grouping and pc.match_substring_regex(text, f"^{_NUMERAL[mark]}$").false_count:
        return None
    for separator in grouping:
        text = pc.replace_substring(text, separator, "")
    try:
        return (text if mark == "." else _with_points(text)).cast(pa.float64()).to_numpy(False)
    except pa.ArrowInvalid:
        return None


def _with_points(text: pa.Array) -> pa.Array:
    """Commas as points. The cells keep their lengths, so one pass over the bytes does it."""
    (validity, offsets, _), (written, _) = text.buffers(), characters(text)
    pointed = written + (written == ord(",")).view(np.uint8) * (ord(".") - ord(","))
    return pa.Array.from_buffers(text.type, len(text), [validity, offsets, pa.py_buffer(pointed)], offset=text.offset)


def _marks_in(text: pa.Array, marks: str) -> list[str]:
    """Those of `marks` that are in the column's bytes, which may include what a null has replaced."""
    data, starts = characters(text)
    written = data[starts[0] :].tobytes()
    return [mark for mark in marks if mark.encode() in written]


def _respell(text: pa.Array) -> tuple[pa.Array, str]:
    """Cells in plain digits and signs, less the currency or unit of the first ones, which is given too."""
    if pc.string_is_ascii(text).false_count:
        # Normalising any other cell would turn 10² into 102.
        text = pc.if_else(pc.match_substring_regex(text, _FULL_WIDTH), pc.utf8_normalize(text, "NFKC"), text)
        for written, plain in (("−", "-"), ("–", "-"), ("’", "'")):
            text = pc.replace_substring(text, written, plain)
    if any(cell.startswith(("=", "'")) for cell in _probe(text)):
        # Two ways to keep a spreadsheet from reformatting a number.
        text = pc.replace_substring_regex(text, r"""^(?:="(.*)"|'([^']*)'?)$""", r"\1\2")
    found = [match for cell in _probe(text) if len(cell) < 400 and (match := _WITH_UNIT.fullmatch(cell))]
    units = [(match[1] or match[2] or "").strip() for match in found]
    unit = next(filter(None, units), "")
    if re.fullmatch(_CURRENCY, unit):
        text = pc.replace_substring_regex(text, f" ?{re.escape(unit)} ?", "", max_replacements=1)
    elif unit and 2 * units.count(unit) > len(units):
        # 12% is 0.12, as a spreadsheet holds it. A cell without the unit is on an unknown scale, and is made a stray.
        bare = pc.utf8_rtrim_whitespace(pc.utf8_slice_codeunits(text, 0, -len(unit)))
        bare = pc.binary_join_element_wise(bare, "e-2", "") if unit == "%" else bare
        text = pc.if_else(pc.ends_with(text, unit), bare, "no unit")
    else:
        unit = ""
    if pc.match_substring_regex(text, r"[)-]$").true_count:
        text = pc.replace_substring_regex(text, r"^(?:\(([0-9.,' ]+)\)|([0-9.,' ]+)-)$", r"-\1\2")
    return text, unit


def is_scale(unit: str) -> bool:
    """Whether a unit leaves no doubt that its cells are amounts, as `%` and `$` do and the `th` of `4th` does not."""
    return unit in ("", "%") or bool(re.fullmatch(_CURRENCY, unit))
