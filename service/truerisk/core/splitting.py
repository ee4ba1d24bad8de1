"""Dealing rows into folds, or into a training and a test part."""

import numpy as np
from numpy.typing import NDArray

from truerisk.core.errors import Refusal
from truerisk.core.layout import Layout, Sample
from truerisk.core.randomness import Stream, generator

Indices = NDArray[np.intp]


def _dealing_order(sample: Sample, layout: Layout, seed: int) -> Indices:
    """The rows shuffled, with each class together. Classes are ordered by their first rows, not their names."""
    order = generator(seed, Stream.SPLIT).permutation(sample.n)
    if layout.classes is None:
        return order
    first_rows = sample.y[0].argmax(0)
    return order[np.argsort(first_rows[sample.y[0].argmax(1)][order], kind="stable")]


def folds_of(sample: Sample, layout: Layout, seed: int, count: int) -> Indices:
    """Each row's fold. The first `n % count` folds have one row more than the rest."""
    folds = np.empty(sample.n, dtype=np.min_scalar_type(count))
    folds[_dealing_order(sample, layout, seed)] = np.arange(sample.n) % count
    return folds


def held_out_count(n: int, fraction: float) -> int:
    count = round(n * fraction)
    if not 0 < count < n:
        left = "no row to test on" if count == 0 else "no row to train on"
        raise Refusal("/test/fraction", f"holding out {fraction:g} of {n} rows leaves {left}")
    return count


def hold_out(sample: Sample, layout: Layout, seed: int, fraction: float) -> tuple[Indices, Indices]:
    """The training rows and the test rows, each in their own order."""
    count = held_out_count(sample.n, fraction)
    places = (2 * np.arange(count) + 1) * sample.n // (2 * count)
    tested = np.zeros(sample.n, dtype=bool)
    tested[_dealing_order(sample, layout, seed)[places]] = True
    return np.flatnonzero(~tested), np.flatnonzero(tested)
