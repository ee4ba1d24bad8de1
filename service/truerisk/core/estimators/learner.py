"""An estimator bound to a problem: from raw samples to predictions at raw points, for every analysis alike."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from truerisk.core.degree import Degree
from truerisk.core.errors import under
from truerisk.core.estimators.base import BaseEstimator, Batch, Cost, Estimator, Fit, Incident, Shape
from truerisk.core.estimators.inputs import Preprocessing
from truerisk.core.layout import Sample
from truerisk.core.table import Array

_BATCH_CELLS = 1 << 21
_LARGEST_BATCH = 128
_FEWEST_POINTS = 32
_WORK_OVER_OVERHEAD = 12

# Predictions `[replicate, point, sweep value, output]` for one slice of the points after another.
Chunks = Iterator[tuple[slice, Array]]


@dataclass
class Incidents:
    """How many fits had each incident, at each sweep value."""

    fits: int = 0
    counts: Counter[tuple[Incident, int]] = field(default_factory=Counter)

    def __add__(self, other: "Incidents") -> "Incidents":
        return Incidents(self.fits + other.fits, self.counts + other.counts)

    def notes(self, value: int) -> list[str]:
        return [
            incident.message if self.fits == 1 else f"In {count:,} of {self.fits:,} fits: {incident.message}"
            for (incident, where), count in self.counts.items()
            if where == value
        ]

    def doubts(self, values: int) -> dict[str, Array]:
        """For `Measure.doubted`."""
        voiding = dict.fromkeys(incident for incident, _ in self.counts if incident.voids_error)
        return {each.message: np.array([(each, value) in self.counts for value in range(values)]) for each in voiding}


@dataclass(frozen=True, eq=False)
class Learner:
    """The variants of an estimator that one fit serves."""

    variants: Sequence[BaseEstimator]
    shape: Shape
    seed: int

    @property
    def estimator(self) -> BaseEstimator:
        return self.variants[0]

    @property
    def values(self) -> int:
        return len(self.variants)

    @property
    def learns(self) -> bool:
        """Whether the predictions depend on the sample at all."""
        return isinstance(self.estimator, Estimator)

    @cached_property
    def degree(self) -> Degree:
        return reduce(Degree.__or__, (variant.fit_degree(self.shape) for variant in self.variants))

    @cached_property
    def cost(self) -> Cost:
        costs = [variant.cost(self.shape) for variant in self.variants]
        scoring = sum(cost.value_predict + 6e-9 * self.shape.layout.outputs for cost in costs)
        fit, predict, cells, call = np.max([(cost.fit, cost.predict, cost.cells, cost.call) for cost in costs], axis=0)
        fit += sum(cost.value_fit for cost in costs)
        return Cost(fit, predict + scoring, cells + sum(cost.value_cells for cost in costs), call=call)

    def seconds(self, points: float, replicates: int = 1) -> float:
        """Rough time to fit replicates in batches, and to predict this many points with each."""
        calls = math.ceil(replicates / self._batch_size)
        return calls * self.cost.call + replicates * (self.cost.fit + points * self.cost.predict)

    def blocks_worth(self, seconds: float, overhead: float = 0) -> int:
        """Into how many blocks to cut this much work, if each has its own call of `fit`, and this `overhead`."""
        return max(1, int(seconds / (_WORK_OVER_OVERHEAD * (self.cost.call + overhead))))

    def check_points(self, x: Array) -> None:
        """Refuse points `[point, feature]` at which a formula of the estimator is undefined."""
        if self.learns:
            self.shape.inputs.encode(x)
        else:
            self.estimator.check(replace(self.shape, given=x))

    @cached_property
    def _batch_size(self) -> int:
        outputs = self.shape.layout.outputs
        cells = self.shape.n * (self.shape.inputs.width + outputs) + self.cost.cells + 64 * self.values * outputs
        return int(min(max(_BATCH_CELLS // cells, 1), _LARGEST_BATCH))

    def batches(self, replicates: Sequence[int]) -> Iterator[Sequence[int]]:
        """The replicates in portions that fit in memory together."""
        size = self._batch_size
        return (replicates[start : start + size] for start in range(0, len(replicates), size))

    def fit(self, sample: Sample, replicates: Sequence[int] = (0,)) -> "Trained":
        """Fit a batch. The replicates' numbers seed the estimator's own randomness."""
        estimator, inputs = self.estimator, self.shape.inputs
        columns, preprocessing = sample.x, None
        with under("/estimator"):
            if isinstance(estimator, Estimator):
                columns = inputs.encode(columns)
                preprocessing = Preprocessing(
                    inputs, columns, standardize=estimator.standardize, through_origin=estimator.through_origin
                )
                columns = preprocessing.rescale(columns)
            batch = Batch(columns, sample.y, inputs, self.shape.population, self.seed, replicates)
            return Trained(estimator.fit(batch, self.variants), batch, preprocessing, self.values)


@dataclass(frozen=True, eq=False)
class Trained:
    """A batch of fits with the preprocessing that they were fitted under."""

    fit: Fit
    batch: Batch
    preprocessing: Preprocessing | None
    values: int

    def columns(self, x: Array) -> Array:
        """Raw points `[point, feature]` or `[replicate, point, feature]` as the fit takes them."""
        x = x[None] if x.ndim == 2 else x
        return x if self.preprocessing is None else self.preprocessing.apply(self.batch.inputs.encode(x))

    def chunks(self, x: Array) -> Chunks:
        """Predictions at raw points, shared or for each replicate."""
        return self._in_chunks(x.shape[-2], lambda rows: self.fit.predict(self.columns(x[..., rows, :])))

    def training_chunks(self) -> Chunks:
        return self._in_chunks(self.batch.x.shape[1], lambda rows: self.fit.fitted(self.batch.x[:, rows], rows))

    def leave_one_out_chunks(self) -> Chunks:
        return self._in_chunks(self.batch.x.shape[1], lambda rows: self.fit.leave_one_out(self.batch.x[:, rows], rows))

    def predict(self, x: Array) -> Array:
        """All of `chunks` in one array."""
        return np.concatenate([predictions for _, predictions in self.chunks(x)], axis=1)

    def incidents(self) -> Incidents:
        replicates = len(self.batch.x)
        counts: Counter[tuple[Incident, int]] = Counter()
        for incident, mask in self.fit.incidents().items():
            totals = np.broadcast_to(mask, (replicates, self.values)).sum(0)
            counts.update({(incident, int(value)): int(totals[value]) for value in np.flatnonzero(totals)})
        return Incidents(replicates, counts)

    def _in_chunks(self, points: int, predict: Callable[[slice], Array]) -> Chunks:
        replicates, _, width = self.batch.x.shape
        per_point = replicates * max(self.values * max(1, self.batch.y.shape[-1]), width // 4)
        step = max(_FEWEST_POINTS, self.fit.chunk_cells // per_point)
        for start in range(0, points, step):
            rows = slice(start, min(points, start + step))
            with under("/estimator"):
                predictions = predict(rows)
            yield rows, predictions
