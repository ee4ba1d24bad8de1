"""K-means and hierarchical clustering."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from truerisk.core.definition import Count, integer
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Batch, Cost, Incident, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.inputs import centre
from truerisk.core.estimators.scikit import NOT_CONVERGED, unchecked
from truerisk.core.estimators.unsupervised import Structure, UnsupervisedEstimator
from truerisk.core.splitting import Indices
from truerisk.core.table import Array

# The distances between all pairs of this many rows, and scipy's working copy of them, take 800 MB.
MOST_LINKED_ROWS = 10_000
FEWER_CLUSTERS = Incident("There are fewer distinct rows than k, and so fewer clusters.")
TIED_CUT = Incident("Two merges tie at the height of the cut, so another set of k clusters would be as good.")
_CELLS_AT_ONCE = 1 << 16


def _by_first_row(labels: Indices) -> Indices:
    """The same clusters, numbered from 0 in the order of their first rows."""
    first = np.full(labels.max() + 1, len(labels))
    np.minimum.at(first, labels, np.arange(len(labels)))
    return np.argsort(np.argsort(first))[labels]


def _squared_lengths(gaps: Array) -> Array:
    return np.einsum("ij,ij->i", gaps, gaps)


class Clusters(Structure):
    """A centre is its rows' mean. A training row counts against its own centre, and a new point against the nearest."""

    def __init__(self, x: Array, partition: Callable[[int], Indices], values: int, happened: dict[Incident, Any]):
        from scipy.sparse import csc_array

        self._partition, self._happened, self._mean = partition, happened, centre(x[None])[0]
        centred, step = x - self._mean, max(1, _CELLS_AT_ONCE // x.shape[1])
        self._offsets, self.distortion = [], np.zeros(values)
        for value in range(values):
            labels = self.labels(value)
            members = csc_array((np.ones(len(x)), labels, np.arange(len(x) + 1)))
            self._offsets.append(offsets := members @ centred / np.bincount(labels)[:, None])
            for start in range(0, len(x), step):
                gaps = centred[start : start + step] - offsets[labels[start : start + step]]
                self.distortion[value] += np.vdot(gaps, gaps) / len(x)

    def labels(self, value: int) -> Indices:
        return _by_first_row(self._partition(value))

    def centres(self, value: int) -> Array:
        """`[cluster, column]`."""
        return self._mean + self._offsets[value]

    def predict(self, x: Array) -> Array:
        centred, distances = x[0] - self._mean, np.empty((x.shape[1], len(self._offsets)))
        for value, offsets in enumerate(self._offsets):
            halves, step = _squared_lengths(offsets) / 2, max(16, _CELLS_AT_ONCE // len(offsets))
            for start in range(0, len(centred), step):
                points = centred[start : start + step]
                nearest = (points @ offsets.T - halves).argmax(1)
                distances[start : start + step, value] = _squared_lengths(points - offsets[nearest])
        return distances[None, ..., None]

    def incidents(self) -> dict[Incident, Any]:
        return self._happened


class Hierarchy(Clusters):
    """Cuts of one tree. `merges` is scipy's linkage matrix."""

    def __init__(self, x: Array, merges: Array, counts: list[int]) -> None:
        self.merges, self.counts = merges, counts
        heights = np.concatenate([[-np.inf], merges[:, 2], [np.inf]])
        made = len(x) - np.array(counts)
        super().__init__(x, self._cut, len(counts), {TIED_CUT: heights[made] >= heights[made + 1] * (1 - 1e-12)})

    def _cut(self, value: int) -> Indices:
        """Each row's highest ancestor once all but the last k − 1 merges are made."""
        n = len(self.merges) + 1
        made, above = n - self.counts[value], np.arange(2 * n - 1)
        above[self.merges[:made, :2].astype(np.intp)] = n + np.arange(made)[:, None]
        while ((higher := above[above]) != above).any():
            above = higher
        return above[:n]


class Clustering(UnsupervisedEstimator):
    k: Count = parameter(2, "The number of clusters.", larger="more flexible")

    def vectors(self, shape: Shape) -> int:
        return self.k

    def check(self, shape: Shape) -> None:
        if self.k > shape.n:
            raise Refusal("/k", f"k is {self.k:,}, but {shape.holder} has only {shape.n:,} rows")

    def fit_degree(self, shape: Shape) -> Degree:
        return shape.inputs.degree() ** 2 if self.k == 1 else super().fit_degree(shape)


class KMeans(Clustering):
    """k centres with a small mean squared distance to the nearest: the best of several runs of Lloyd's method."""

    traits = Traits("K-means clustering", parametric=False, flexibility="medium", interpretability="medium")

    kind: Literal["kmeans"] = kind_field()
    n_init: Annotated[int, *integer(ge=1, le=1000)] = parameter(10, "How many k-means++ starts to try.")
    max_iter: Annotated[int, *integer(ge=1, le=100_000)] = parameter(300, "The most steps from one start.")

    def cost(self, shape: Shape) -> Cost:
        n, width = shape.n, shape.inputs.width
        pair, steps = 2e-9 + 1e-10 * width, min(self.max_iter, 5 + n**0.3)
        start = 3e-4 + self.k * (6e-5 + 12 * n * pair) + steps * n * (1e-8 + 2e-9 * width + self.k * pair)
        return Cost(5e-4 + self.n_init * start, 3e-8 + 4e-9 * width + self.k * pair)

    def attempts(self, most: int) -> list[Self]:
        return [self.revised(n_init=len(range(first, self.n_init, most))) for first in range(min(most, self.n_init))]

    def fit(self, batch: Batch, variants: Sequence[Self]) -> Clusters:
        from sklearn import cluster

        model = cluster.KMeans(self.k, n_init=self.n_init, max_iter=self.max_iter, random_state=batch.seeds()[0])
        with unchecked():
            labels = model.fit(batch.x[0]).labels_
        fewer = np.count_nonzero(np.bincount(labels)) < self.k
        happened = {FEWER_CLUSTERS: fewer, NOT_CONVERGED: model.n_iter_ == self.max_iter and not fewer}
        return Clusters(batch.x[0], lambda _: labels, 1, happened)


class Hierarchical(Clustering):
    """Merges the two closest clusters again and again, by Euclidean distance, and stops at k."""

    traits = Traits("Hierarchical clustering", parametric=False, flexibility="medium", interpretability="medium-high")
    one_fit = frozenset({"k"})

    kind: Literal["hierarchical"] = kind_field()
    linkage: Literal["ward", "complete", "average", "single"] = Field(
        "ward",
        description="How far apart two clusters are: by the rise in squared error on merging them, or by the "
        "largest, mean or smallest distance between their rows.",
    )

    def check(self, shape: Shape) -> None:
        if shape.n > MOST_LINKED_ROWS:
            cause = f"hierarchical clustering holds the distances between all pairs of the {shape.n:,} rows"
            raise Refusal("/kind", f"{cause}, and the limit is {MOST_LINKED_ROWS:,} rows; use fewer, or kmeans")
        super().check(shape)

    def cost(self, shape: Shape) -> Cost:
        n, width = shape.n, shape.inputs.width
        predict = 3e-8 + 4e-9 * width + self.k * (2e-9 + 1e-10 * width)
        return Cost(3e-4 + n**2 * (2e-8 + 3e-10 * width), predict, n**2, 2e-4 + n * (1e-7 + 5e-9 * width))

    def fit(self, batch: Batch, variants: Sequence[Self]) -> Hierarchy:
        from scipy.cluster.hierarchy import linkage
        from scipy.spatial.distance import pdist

        x = batch.x[0]
        merges = linkage(pdist(x), self.linkage) if len(x) > 1 else np.empty((0, 4))
        return Hierarchy(x, merges, [variant.k for variant in variants])
