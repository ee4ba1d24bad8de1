"""Least squares on nested sets of columns, right at any scaling, with the minimum norm where it is not unique."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from truerisk.core.table import Array

# Columns scaled to length 1 count as dependent where a singular value is below this.
RANK_TOLERANCE = 1e-12
# A triangular solve is trusted up to this condition number; the Gram matrix, which squares it, up to the next.
_CONDITION = 1e9
GRAM_CONDITION = 1e7
_LEAST_ROW = 1e-6
_FAR, _PROBED_ROWS = 100, 8
_FEW_SHIFTS = 5
_CELLS_AT_ONCE = 1 << 17


def _centred_blocks(x: Array, y: Array, x_centre: Array, y_centre: Array) -> Iterator[Array]:
    """The centred `[x y]`, a block of rows at a time: it stays in cache, and a large sample is never copied.

    A centre is the mean, or 0.
    """
    (_, n, columns), width = x.shape, x.shape[2] + y.shape[2]
    step, left = max(4 * width, _CELLS_AT_ONCE // width), None
    # Far from the origin, a mean's rounding would pass for a direction in which the rows differ.
    if (abs(x_centre) > _FAR * abs(x[:, :_PROBED_ROWS] - x_centre).max(1, keepdims=True)).any():
        left = sum((x[:, start : start + step] - x_centre).sum(1, keepdims=True) for start in range(0, n, step)) / n
    for start in range(0, n, step):
        block = np.concatenate([x[:, start : start + step] - x_centre, y[:, start : start + step] - y_centre], axis=2)
        if left is not None:
            block[..., :columns] -= left * (x_centre != 0)
        yield block


def triangle(x: Array, y: Array, x_centre: Array, y_centre: Array) -> Array:
    """R of the QR factorisation of the centred `[x y]`."""
    blocks = _centred_blocks(x, y, x_centre, y_centre)
    r: Any = np.linalg.qr(next(blocks), mode="r")
    for block in blocks:
        r = np.linalg.qr(np.concatenate([r, block], axis=1), mode="r")
    return r


def wide_triangle(x: Array, y: Array) -> Array:
    """The same about the means, for few rows. It lacks the one dimension that centring takes from them.

    A reflection turns the constant vector into the first row, which is dropped. Left in, that dimension would hold
    only rounding, and could pass for one more equation.
    """
    rows, root = np.concatenate([x - x[:, :1], y - y[:, :1]], axis=2), np.sqrt(x.shape[1])
    r: Any = np.linalg.qr(rows[:, 1:] - rows.sum(1, keepdims=True) / (root * (root + 1)), mode="r")
    return r


def cross_products(x: Array, y: Array, x_centre: Array, y_centre: Array) -> Array:
    """The Gram matrix of the centred `[x y]`."""
    return reduce(np.add, (block.mT @ block for block in _centred_blocks(x, y, x_centre, y_centre)))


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


def ridge_whitener(a: Array, alpha: float) -> Array:
    """W such that `W @ W.T` inverts aᵀa + alpha·I within the span of a's rows, at any scaling of the columns."""
    if alpha == 0:
        return whitener(a)[0]
    if len(a) >= a.shape[1]:
        return whitener(np.vstack([a, np.sqrt(alpha) * np.eye(a.shape[1])]))[0]
    order = np.argsort(-np.linalg.norm(a, axis=0))
    span, r = np.linalg.qr(a.T[order])
    return span[np.argsort(order)] @ ridge_whitener(r.T, alpha)


def solve_nested(r: Array, width: int, counts: list[int]) -> tuple[Array, NDArray[np.intp]]:
    """Coefficients `[replicate, column, count, output]` on the first `counts` columns, from `triangle`'s R.

    Also gives the ranks of those columns, `[replicate, count]`.
    """
    (replicates, rank, _), sizes = r.shape, np.array(counts)
    a, z = r[..., :width], r[..., width:]
    coefficients = np.zeros((replicates, width, len(counts), z.shape[-1]))
    solved = np.zeros((replicates, len(counts)), dtype=bool)
    ranks = np.tile(np.minimum(sizes, rank), (replicates, 1))
    if rank == 0:
        return coefficients, ranks
    if (tall := sizes <= rank).any():
        size = sizes[tall].max()
        coefficients[:, :size, tall], solved[:, tall] = _solve_tall(a[:, :size, :size], z[:, :size], sizes[tall])
    wide = sorted(np.flatnonzero(~tall).tolist(), key=counts.__getitem__)
    for each in range(replicates):
        # More columns never lower the least eigenvalue, so one estimate of it can vouch for the later systems.
        gram, used, least = np.zeros((rank, rank) if wide else 0), 0, 0.0
        for index in wide:
            added = a[each, :, used : (used := counts[index])]
            gram += added @ added.T
            if gram.diagonal().max() < least * GRAM_CONDITION:
                dual = lapack.dposv(gram.T, z[each], lower=True)[1]
            else:
                dual, condition = _solve_gram(gram, z[each])
                # That condition is of rows scaled to one length, which would hide a row that is only rounding.
                if not (condition < GRAM_CONDITION and gram.diagonal().min() > _LEAST_ROW**2 * gram.trace()):
                    continue
                least = gram.diagonal().min() / condition
            coefficients[each, :used, index], solved[each, index] = a[each, :, :used].T @ dual, True
        for index in np.flatnonzero(~solved[each]).tolist():
            inverse, basis = whitener(a[each, :, : counts[index]])
            coefficients[each, : counts[index], index] = inverse @ (basis.T @ z[each])
            ranks[each, index] = inverse.shape[1]
    return coefficients, ranks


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


def _cholesky(gram: Array) -> tuple[Array, Array, float]:
    """The scales `[row, 1]` that make the diagonal 1, the lower factor after that scaling, and its condition number."""
    if not (gram.diagonal() > 0).all():
        return np.ones((len(gram), 1)), gram, np.inf
    scale = gram.diagonal()[:, None] ** -0.5
    scaled = gram * scale
    scaled *= scale.T
    factor, failed = lapack.dpotrf(scaled.T, lower=True, overwrite_a=True)
    return scale, factor, np.inf if failed else 1 / max(lapack.dpocon(factor, 1.0, uplo="L")[0], 1e-300)


def _solve_gram(gram: Array, z: Array) -> tuple[Array, float]:
    """gram⁻¹·z, and the condition number; infinite where there is no solution."""
    scale, factor, condition = _cholesky(gram)
    return z if condition == np.inf else lapack.dpotrs(factor, z * scale, lower=True)[0] * scale, condition


def whiteners(x: Array, x_centre: Array, alpha: float) -> Iterator[Array]:
    """Each replicate's `ridge_whitener` of its centred columns; by Cholesky where that loses nothing."""
    _, n, width = x.shape
    grams = cross_products(x, x[..., :0], x_centre, np.zeros(1)) + alpha * np.eye(width) if n > width else None
    for each in range(len(x)):
        if grams is not None:
            scale, factor, condition = _cholesky(grams[each])
            if condition < GRAM_CONDITION:
                yield lapack.dtrtri(factor, lower=True)[0].T * scale
                continue
        own = x[each, None]
        r = triangle(own, own[..., :0], x_centre[each, None], np.zeros(1)) if n > width else own - x_centre[each]
        yield ridge_whitener(r[0], alpha)


def _solve_tridiagonal(gram: Array, z: Array, shifts: Array) -> tuple[Array, Array]:
    """`solve_shifted` for the shifts that are well conditioned. With gram = Q·T·Qᵀ, each is one tridiagonal solve.

    That takes half the time of an eigendecomposition, which starts with the same reduction.
    """
    replicates, size, _ = z.shape
    q, (diagonal, beside) = np.zeros(gram.shape), np.zeros((2, replicates, size))
    q[:, 0, 0], diagonal[:, 0] = 1, gram[:, 0, 0]
    room = size * (32 if size > 128 else 1)  # LAPACK works in blocks if it has room, which pays only when large.
    for each in range(replicates * (size > 1)):
        reflectors, diagonal[each], beside[each, :-1], factors, _ = lapack.dsytrd(gram[each].T, 1, lwork=room)
        q[each, 1:, 1:] = lapack.dorgqr(reflectors[1:, :-1], factors, lwork=room)[0]
    highest = (diagonal + abs(beside) + np.roll(abs(beside), 1, axis=1)).max(1, keepdims=True)
    # A Gram matrix has no negative eigenvalue, so its least is needed only where a shift is small.
    lowest = np.zeros_like(highest) if size > 1 else highest
    for each in np.flatnonzero((lowest + shifts.min()) * GRAM_CONDITION <= highest + shifts.min()).tolist():
        tolerance = 1e-9 * highest[each, 0]
        lowest[each] = lapack.dstebz(diagonal[each], beside[each, :-1], 2, 0, 0, 1, 1, tolerance, "E")[1][0]
    sound = (lowest + shifts) * GRAM_CONDITION > highest + shifts
    # An unsound system gets a shift that keeps its arithmetic finite.
    pivots = np.add(diagonal.T[..., None], np.where(sound, shifts, 2 * highest + 1), order="C")
    solved = _eliminate(pivots[..., None], beside.T[..., None, None], (q.mT @ z).swapaxes(0, 1)[:, :, None])
    solutions = (q @ solved.reshape(size, replicates, -1).swapaxes(0, 1)).reshape(replicates, size, len(shifts), -1)
    return solutions, np.where(sound, (highest + shifts) / np.where(sound, lowest + shifts, 1), np.inf)


def _eliminate(pivots: Array, beside: Array, right: Array) -> Array:
    """Solve positive definite tridiagonal systems `[row, ...]`, overwriting their diagonals `pivots`.

    Each row waits for a division in the one before, so this is far quicker than LAPACK, which takes them one by one.
    """
    solved = np.array(np.broadcast_to(right, np.broadcast_shapes(pivots.shape, right.shape)), order="C")
    beside = np.array(np.broadcast_to(beside, pivots.shape), order="C")
    for row in range(len(pivots) - 1):
        factor = beside[row] / pivots[row]
        pivots[row + 1] -= factor * beside[row]
        solved[row + 1] -= factor * solved[row]
        beside[row] = factor
    solved /= pivots
    for row in reversed(range(len(pivots) - 1)):
        solved[row] -= beside[row] * solved[row + 1]
    return solved


def solve_shifted(gram: Array, z: Array, shifts: Array) -> tuple[Array, Array]:
    """(gram + shift·I)⁻¹·z as `[replicate, row, shift, output]`, and the condition numbers `[replicate, shift]`.

    One reduction serves many shifts. Cholesky is quicker for a few, and is not hurt by unequal units.
    """
    replicates, size, outputs = z.shape
    solutions = np.zeros((replicates, size, len(shifts), outputs))
    conditions = np.full((replicates, len(shifts)), np.inf)
    if len(shifts) > _FEW_SHIFTS:
        solutions, conditions = _solve_tridiagonal(gram, z, shifts)
    for each, index in np.argwhere(conditions > GRAM_CONDITION).tolist():
        system = gram[each].copy()
        system.flat[:: size + 1] += shifts[index]
        solutions[each, :, index], conditions[each, index] = _solve_gram(system, z[each])
    return solutions, conditions


def remoteness(centred: Array, x_centre: Array) -> Array:
    """`[replicate, 1, 1]`: the most by which a column's centre exceeds its spread in these rows."""
    spread = abs(centred).max(1, keepdims=True)
    return (abs(x_centre) / np.where(spread > 0, spread, np.inf)).max(2, keepdims=True)


def held_out(y: Array, fitted: Array, leverage: Array, remote: Array | float = 0) -> Array:
    """Leave-one-out predictions of a linear smoother; NaN where the leverage is so near 1 that only a refit tells.

    `y` is `[replicate, row, output]`, `leverage` `[replicate, row, sweep value]`, and `fitted` has all four axes.
    The division magnifies a fit's rounding, which grows with its `remoteness`.
    """
    remainder = np.where(leverage < 1 - np.clip(1e-9 * remote, 1e-6, 0.1), 1 - leverage, np.nan)
    return y[:, :, None] - (y[:, :, None] - fitted) / remainder[..., None]
