"""Least squares on nested sets of columns, right at any scaling, with the minimum norm where it is not unique."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from truerisk.core.table import Array

# Columns scaled to length 1 count as dependent where a singular value is below this.
RANK_TOLERANCE = 1e-12
# A triangular solve is trusted up to this condition number; the Gram matrix, which squares it, up to the same.
_CONDITION = 1e9
_GRAM_CONDITION = 1e8
_CELLS_AT_ONCE = 1 << 17


def triangle(x: Array, y: Array, x_centre: Array, y_centre: Array) -> Array:
    """R of the QR factorisation of the centred `[x y]`, taken a block of rows at a time to stay in cache."""
    replicates, n, width = x.shape
    step = max(4 * (width + y.shape[-1]), _CELLS_AT_ONCE // (width + y.shape[-1]))
    r = np.empty((replicates, 0, width + y.shape[-1]))
    for start in range(0, n, step):
        block = np.concatenate([x[:, start : start + step] - x_centre, y[:, start : start + step] - y_centre], axis=2)
        r = np.linalg.qr(np.concatenate([r, block], axis=1), mode="r")
    return r


def whitener(a: Array) -> tuple[Array, Array]:
    """W `[column, rank]` such that `a @ W` is an orthonormal basis of a's columns, and that basis.

    `W @ basis.T` is the pseudo-inverse. The rank is judged on columns scaled to length 1, so that units cannot
    hide a column, while the norm that is minimised stays in the data's own units.
    """
    lengths = np.linalg.norm(a, axis=0)
    scale = np.where(lengths > 0, lengths, 1)
    u, s, vt = np.linalg.svd(a / scale, full_matrices=False)
    rank = int((s > RANK_TOLERANCE * s.max(initial=1)).sum())
    if rank == a.shape[1]:
        return vt.T / s / scale[:, None], u
    # a = U·S·B with B = Vᵀ·scale of full row rank. QR stays accurate on Bᵀ if its largest rows come first.
    order = np.argsort(-lengths)
    q, r = np.linalg.qr((vt[:rank].T * lengths[:, None])[order])
    inverse = np.empty((a.shape[1], rank))
    inverse[order] = np.linalg.solve(r, q.T).T
    return inverse / s[:rank], u[:, :rank]


def solve_nested(r: Array, width: int, counts: list[int]) -> tuple[Array, NDArray[np.bool_]]:
    """Coefficients `[replicate, column, count, output]` on the first `counts` columns, from `triangle`'s R.

    Also gives, for `[replicate, count]`, whether the solution is unique.
    """
    (replicates, rank, _), sizes = r.shape, np.array(counts)
    a, z = r[..., :width], r[..., width:]
    coefficients = np.zeros((replicates, width, len(counts), z.shape[-1]))
    solved = np.zeros((replicates, len(counts)), dtype=bool)
    if rank == 0:
        return coefficients, solved
    if (tall := sizes <= rank).any():
        size = sizes[tall].max()
        coefficients[:, :size, tall], solved[:, tall] = _solve_tall(a[:, :size, :size], z[:, :size], sizes[tall])
    unique = solved.copy()
    wide = sorted(np.flatnonzero(~tall).tolist(), key=counts.__getitem__)
    for each in range(replicates):
        gram, used = np.zeros((rank, rank) if wide else 0), 0
        for index in wide:
            added = a[each, :, used : (used := counts[index])]
            gram += added @ added.T
            if (dual := _solve_gram(gram, z[each])) is not None:
                coefficients[each, :used, index], solved[each, index] = a[each, :, :used].T @ dual, True
        for index in np.flatnonzero(~solved[each]).tolist():
            inverse, basis = whitener(a[each, :, : counts[index]])
            coefficients[each, : counts[index], index] = inverse @ (basis.T @ z[each])
            unique[each, index] = inverse.shape[1] == counts[index]
    return coefficients, unique


def _solve_tall(a: Array, z: Array, sizes: NDArray[np.intp]) -> tuple[Array, NDArray[np.bool_]]:
    """The leading blocks of a triangular inverse are the inverses of the leading blocks, so one serves all sizes."""
    lengths = np.linalg.norm(a, axis=1)
    scale = np.where(lengths > 0, lengths, 1)
    scaled, diagonal = a / scale[:, None], np.arange(a.shape[1])
    independent = abs(scaled[:, diagonal, diagonal]) > 1 / _CONDITION
    scaled[:, diagonal, diagonal] = np.where(independent, scaled[:, diagonal, diagonal], 1)
    inverse = np.array([lapack.dtrtri(each)[0] for each in scaled])
    sound = np.logical_and.accumulate(independent & (abs(inverse).max(1) < _CONDITION), axis=1)
    included = (diagonal[:, None] < sizes)[:, :, None] * z[:, :, None]
    solution = np.where(sound[:, None], inverse, 0) @ included.reshape(*z.shape[:2], -1) / scale[..., None]
    return solution.reshape(included.shape), sound[:, sizes - 1]


def _solve_gram(gram: Array, z: Array) -> Array | None:
    factor, dual, failed = lapack.dposv(gram.T, z, lower=True)
    if failed or lapack.dpocon(factor, gram.diagonal().max(), uplo="L")[0] < 1 / _GRAM_CONDITION:
        return None
    return dual


def held_out(y: Array, fitted: Array, leverage: Array) -> Array:
    """Leave-one-out predictions of a linear smoother; NaN where the leverage is so near 1 that only a refit tells.

    `y` is `[replicate, row, output]`, `leverage` `[replicate, row, sweep value]`, and `fitted` has all four axes.
    """
    remainder = np.where(leverage < 1 - 1e-6, 1 - leverage, np.nan)
    return y[:, :, None] - (y[:, :, None] - fitted) / remainder[..., None]
