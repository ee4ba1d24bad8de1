"""Every random number of a run, addressed by the seed, its purpose and a replicate's or group's number."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truerisk.core.table import Array

# The odd integer nearest 2^128 over the golden ratio: multiples of it spread evenly over the generator's period.
_JUMP = 0x9E3779B97F4A7C15F39CC0605CEDC835
_EDGE = 2.0**-53
_CELLS_AT_ONCE = 1 << 16


class Stream(IntEnum):
    """Independent sources of randomness. Changing a number changes every result that uses it."""

    SAMPLE = 0
    INTEGRATION = 1
    COMMON_POINTS = 3
    ESTIMATOR = 4
    TEST_SAMPLE = 5
    SPLIT = 6
    SUBSAMPLE = 7
    BOOTSTRAP = 8
    PERMUTATION = 9


def generators(seed: int, stream: Stream, numbers: Iterable[int]) -> Iterator[np.random.Generator]:
    """A generator for each number, valid until the next is yielded: jumping one is far cheaper than seeding many."""
    bits = np.random.PCG64DXSM(np.random.SeedSequence(seed, spawn_key=(int(stream),)))
    start, shared = bits.state, np.random.Generator(bits)
    for number in numbers:
        bits.state = start
        bits.advance(number * _JUMP % 2**128)
        yield shared


def generator(seed: int, stream: Stream, number: int = 0) -> np.random.Generator:
    return next(generators(seed, stream, [number]))


def uniforms(seed: int, stream: Stream, numbers: Sequence[int], n: int, width: int) -> Iterator[tuple[Any, Array]]:
    """`[number, row, width]` uniforms in pieces that stay in cache, each with its place. A larger n extends them."""
    step, rngs = max(1, _CELLS_AT_ONCE // width), generators(seed, stream, numbers)
    together = max(1, step // n)
    for first in range(0, len(numbers), together):
        count, rng = min(together, len(numbers) - first), None
        for start in range(0, n, step):
            piece = np.empty((count, min(step, n - start), width))
            for rows in piece:
                rng = rng if start and rng else next(rngs)
                rng.random(out=rows)
            yield (slice(first, first + count), slice(start, start + step)), inside(piece)


def inside(u: Array) -> Array:
    """Uniforms moved off 0 and 1, where quantiles are infinite, in place."""
    return np.clip(u, _EDGE, 1 - _EDGE, out=u)


def scrambled_sobol(seed: int, stream: Stream, numbers: Sequence[int], points: int, dimension: int) -> Array:
    """`[number, point, dimension]` Sobol points, under a nested scramble (Owen's) for each number.

    `points` is a power of two. Each binary digit is flipped by a coin that depends on the digits before it. Errors
    under this scramble are close to normal, which an error bar from 20 scrambles needs; under scipy's linear scramble
    they are heavy-tailed.
    """
    raw, u = [], np.empty((len(numbers), dimension, points))
    for rng, within in zip(generators(seed, stream, numbers), u, strict=True):
        raw.append(rng.bit_generator.random_raw(-(-points * dimension // 64)))
        rng.random(out=within)
    coins = np.unpackbits(np.array(raw).view(np.uint8), axis=1)
    # Indexed by the digits so far, last digit first, so that each new digit appends a second half.
    cells, filled = np.zeros((len(numbers), points * dimension), dtype=np.min_scalar_type(points)), dimension
    while filled < points * dimension:
        first = cells[:, :filled]
        first += first
        first += coins[:, filled : 2 * filled]
        np.bitwise_xor(first, 1, out=cells[:, filled : 2 * filled])
        filled *= 2
    u += cells.take(_sobol_cells(points, dimension), axis=1)
    u *= 1 / points
    return np.ascontiguousarray(u.swapaxes(0, 1)).transpose(1, 2, 0)


@lru_cache(maxsize=16)
def _sobol_cells(points: int, dimension: int) -> NDArray[np.intp]:
    """Where the unscrambled points lie, `[dimension, point]`, as flat indices into `scrambled_sobol`'s cells."""
    from scipy.stats import qmc  # Slow to import, and the API process does not need it.

    cells, digits = (
        (qmc.Sobol(dimension, scramble=False).random(points) * points).astype(np.intp),
        points.bit_length() - 1,
    )
    backwards = np.arange(points).reshape([2] * digits).T.ravel()
    return np.ascontiguousarray((backwards[cells] * dimension + np.arange(dimension)).T)
