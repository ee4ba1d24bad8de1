"""Square roots of the correlation and covariance matrices that a client gives."""

import numpy as np

from truerisk.core.errors import Refusal
from truerisk.core.table import Array


def symmetric(rows: list[list[float]], size: int) -> Array:
    if len(rows) != size or any(len(row) != size for row in rows):
        raise Refusal("", f"the matrix must have {size} rows of {size} numbers, one for each feature")
    matrix = np.array(rows, dtype=float)
    if not np.allclose(matrix, matrix.T, rtol=1e-9, atol=0):
        raise Refusal("", "the matrix must be symmetric")
    return matrix


def correlation_root(matrix: Array) -> Array:
    """The symmetric root, which is unique and exists for a singular matrix too."""
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < -1e-9:
        raise Refusal("", f"no features can have these correlations: the matrix has the eigenvalue {values[0]:.3g}")
    return (vectors * np.sqrt(np.where(values > 1e-14, values, 0))) @ vectors.T


def equicorrelation_root(correlation: float, size: int) -> Array:
    """The same root in closed form, where all pairs have one correlation."""
    if (common := 1 + (size - 1) * correlation) < -1e-9:
        lowest = -1 / (size - 1)
        raise Refusal("", f"{size} features cannot all have correlation {correlation:g}; the lowest is {lowest:.4g}")
    own = np.sqrt(1 - correlation)
    return own * np.eye(size) + (np.sqrt(max(common, 0)) - own) / size
