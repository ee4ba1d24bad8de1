"""Every random number of a run, addressed by the seed, its purpose and a replicate's or group's number."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from truerisk.core.table import Array

# The odd integer nearest 2^128 over the golden ratio: multiples of it spread evenly over the generator's period.
_JUMP = 0x9E3779B97F4A7C15F39CC0605CEDC835
_EDGE = 2.0**-53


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


def inside(u: Array) -> Array:
    """Uniforms moved off 0 and 1, where quantiles are infinite, in place."""
    return np.clip(u, _EDGE, 1 - _EDGE, out=u)


def scrambled_sobol(rng: np.random.Generator, points: int, dimension: int) -> Array:
    """`[points, dimension]` Sobol points under Owen's nested scramble. `points` is a power of two.

    Each binary digit is flipped by a coin that depends on the digits before it. Errors under this scramble are
    close to normal, which an error bar from 20 scrambles needs; under scipy's linear scramble they are heavy-tailed.
    """
    coins = rng.integers(0, 2, (points, dimension), dtype=np.int32)
    cells = np.zeros((1, dimension), dtype=np.int32)
    while (count := len(cells)) < points:
        lower = 2 * cells + coins[count : 2 * count]
        cells = np.stack([lower, lower ^ 1], axis=1).reshape(2 * count, dimension)
    return (cells.ravel()[_sobol_cells(points, dimension)] + rng.random((points, dimension))) / points


@lru_cache(maxsize=16)
def _sobol_cells(points: int, dimension: int) -> NDArray[np.intp]:
    """Where the unscrambled points lie, as flat indices into a `[cell, dimension]` array."""
    from scipy.stats import qmc  # Slow to import, and the API process does not need it.

    cells = (qmc.Sobol(dimension, scramble=False).random(points) * points).astype(np.intp)
    return cells * dimension + np.arange(dimension)
