"""Labels as people write them: one level for all the spellings of a word."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truerisk.core.errors import Refusal
from truerisk.core.table import Column
from truerisk.datasets.grid import MISSING, as_mask, listed, quoted, without
from truerisk.datasets.options import UploadLimits

# Identifiers may differ in letter case alone. With fewer rows than this, labels that never repeat may be chance.
_IDENTIFIER_ROWS = 20


def read_category(
    name: str, text: pa.Array, missing: set[str], verbatim: bool, limits: UploadLimits
) -> tuple[Column, list[str]]:
    """The column, and notes on it. `missing` has the sender's own words for a missing value, in lower case."""
    encoded = text.dictionary_encode()
    rows = encoded.indices.fill_null(len(encoded.dictionary)).to_numpy()
    counts = np.bincount(rows, minlength=len(encoded.dictionary) + 1)[:-1]
    spellings = _cleaned(encoded.dictionary)
    absent = missing | ({""} if verbatim else MISSING)
    labels = without(spellings, pc.is_in(pc.utf8_lower(spellings), pa.array(absent, pa.string())))
    present = int(counts[as_mask(labels.is_valid())].sum())

    notes: list[str] = []
    is_identifier = present == len(labels) - labels.null_count >= _IDENTIFIER_ROWS
    if not verbatim and not is_identifier:
        labels, notes = _merged(name, labels, counts)
        if "NA" in spellings.slice(0, 300).to_pylist() and _are_codes(labels):
            notes.append(f"In {quoted(name)}, 'NA' is read as missing; if it is a code, give the type verbatim.")

    order = pc.array_sort_indices(labels).to_numpy()[: len(labels) - labels.null_count]
    ordered = labels.take(order)
    starts = np.ones(len(ordered), bool)
    starts[1:] = as_mask(pc.not_equal(ordered[1:], ordered[:-1]))
    levels = ordered.filter(starts)
    is_row_label = len(levels) == present != 1
    if len(levels) > limits.max_levels and not is_row_label:
        raise Refusal(
            "/file",
            f"column {quoted(name)} has {len(levels):,} levels, and the limit is {limits.max_levels:,}; remove it",
        )
    codes = np.full(len(labels) + 1, np.nan)
    codes[order] = np.cumsum(starts) - 1
    return Column(name, codes[rows], tuple(levels.to_pylist()), is_row_label), notes


def _cleaned(labels: pa.Array) -> pa.Array:
    """With composed accents, single spaces, and no colour codes or invisible characters."""
    if not pc.match_substring_regex(labels, r"[^ -~]|  ").true_count:
        return labels
    labels = pc.replace_substring_regex(labels, r"\x1b\[[0-9;]*m|[\x{200b}\x{feff}\x{ad}]", "")
    labels = pc.replace_substring_regex(labels, r"[\p{Cc}\p{Z}]{2,}|[\p{Cc}\x{a0}\x{202f}\x{3000}]", " ")
    return pc.utf8_normalize(pc.utf8_trim_whitespace(labels), "NFC")


def _merged(name: str, labels: pa.Array, counts: np.ndarray) -> tuple[pa.Array, list[str]]:
    """Each label in the commonest of its spellings, which differ in case, width, a final period or a `.0`."""
    keys = pc.utf8_normalize(labels, "NFKC") if pc.string_is_ascii(labels).false_count else labels
    keys = pc.utf8_lower(keys)
    if pc.match_substring(keys, ".").true_count:
        keys = pc.replace_substring_regex(keys, r"^(?:(-?[0-9]+)\.0*|(.*[^.])\.)$", r"\1\2")
    encoded = keys.dictionary_encode(null_encoding="encode")
    if len(encoded.dictionary) == len(labels):
        return labels, []
    groups = encoded.indices.to_numpy()
    # Ties go to sorted order, so that the order of rows does not matter.
    order = np.lexsort((pc.rank(labels).to_numpy(), -counts, groups))
    commonest = order[np.unique(groups[order], return_index=True)[1]]
    merged = labels.take(commonest[groups])
    changed = pc.not_equal(labels, merged)
    if not changed.true_count:
        return merged, []
    spellings = labels.filter(changed).slice(0, 1000).to_pylist()
    genotypes = [label for label in spellings if len(label) == 2 and label[0].lower() == label[1].lower()]
    if genotypes:
        raise Refusal(
            "/types",
            f"column {quoted(name)} has {quoted(genotypes[0])} in more than one letter case, which may be genotypes. "
            "Send its type as verbatim to keep them apart, or spell them alike",
        )
    targets = merged.filter(changed).slice(0, 1000).to_pylist()
    return merged, [f"In {quoted(name)}, {listed(spellings, 5)} count as {listed(targets, 5)}."]


def _are_codes(labels: pa.Array) -> bool:
    return not pc.match_substring_regex(labels, "^[A-Z]{2}$").false_count
