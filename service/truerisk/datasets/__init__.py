"""An uploaded file becomes typed columns."""

import os

from truerisk.datasets.options import UploadLimits, UploadOptions
from truerisk.datasets.stored import UploadedTable, pack, unpack
from truerisk.datasets.summary import TableSummary, describe

__all__ = ["TableSummary", "UploadLimits", "UploadOptions", "UploadedTable", "describe", "pack", "read_table", "unpack"]


def read_table(content: bytes, options: UploadOptions, limits: UploadLimits) -> UploadedTable:
    """The table in a CSV, TSV or xlsx file. Raises `Refusal` where the file is ambiguous, damaged or too large."""
    # Arrow's allocator would reserve a gigabyte for good, which counts against this process's limit in later runs.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "32MiB")
    # Arrow takes a fifth of a second to load, which a process that only computes should not pay.
    from truerisk.datasets.reading import read

    return read(content, options, limits)
