"""Permutation importance: the rise in a fit's risk when one feature takes its value from another case."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from truerisk.core.analyses.inference.results import ImportanceBasis
from truerisk.core.analyses.inference.terms import raw_slopes
from truerisk.core.analyses.true_risk import scramble_size
from truerisk.core.errors import Refusal, under
from truerisk.core.estimate import Measure
from truerisk.core.estimators.base import Estimator
from truerisk.core.estimators.classes import softmax
from truerisk.core.estimators.learner import Learner, Trained
from truerisk.core.estimators.linear import LinearFit, LinearScores
from truerisk.core.integration import GROUPS
from truerisk.core.layout import Sample
from truerisk.core.losses import Loss
from truerisk.core.randomness import Stream, generator, inside, scrambled_sobol
from truerisk.core.setting import Setting
from truerisk.core.splitting import Indices, folds_of
from truerisk.core.table import Array
from truerisk.core.tails import divergent

HEAVY_TAILS = "A few points give enormous losses, so this has no honest error bar and may be infinite."
_FOLDS = 5
_GROUPS_OF_ROWS = 40
# Folds are judged until this many rows have been, and no more than twice as many are taken from one.
_ENOUGH_ROWS = 1000
_DONORS = 5
_MOST_EXACT = 1 << 16
_CELLS_AT_ONCE = 1 << 20
_LARGEST = 72


@dataclass(frozen=True, eq=False)
class Increases:
    """The groups' mean increases `[group, feature, sweep value]`, their sizes, and the largest single increases."""

    means: Array
    sizes: Array
    largest: Array


def _swapper(trained: Trained, x: Array, *, blend: bool) -> tuple[Array, Callable[[int, Array], Array]]:
    """Predictions at `x`, and a function that gives them with one feature's values replaced."""
    inputs, fit = trained.batch.inputs, trained.fit
    linear = fit.scores if isinstance(fit, LinearScores) else fit
    terms = {term.position: term for term in inputs.terms}
    if not isinstance(linear, LinearFit) or None in terms:
        changed = x.copy()

        def predict(position: int, values: Array) -> Array:
            changed[:, position] = values
            try:
                return trained.predict(changed)[0]
            except Refusal:
                return np.full((len(x), trained.values, inputs.layout.outputs), np.nan)
            finally:
                changed[:, position] = x[:, position]

        return trained.predict(x)[0], predict

    # One feature moves a linear fit by its own coefficients alone, whatever the number of the others.
    base = linear.predict(trained.columns(x))[0]
    slopes = raw_slopes(trained, linear, inputs, blend=blend)[0]
    link = softmax if isinstance(fit, LinearScores) else np.asarray

    def shift(position: int, values: Array) -> Array:
        own, before = slopes[terms[position].columns], x[:, position]
        if terms[position].levels is None:
            return link(base + (values - before)[:, None, None] * own)
        return link(base + own[values.astype(np.intp)] - own[before.astype(np.intp)])

    return link(base), shift


class Importance:
    """Judged on the population if there is one, else on rows that the fit never saw, in blocks of its own.

    Training rows serve only where `cannot_overfit`. Building it raises `Refusal` if no rows can be held out.
    """

    def __init__(self, setting: Setting, learner: Learner, loss: Loss, asked: int | None, cannot_overfit: bool) -> None:
        self.setting, self.learner, self.loss, n = setting, learner, loss, setting.n
        used = learner.estimator.uses(set(setting.layout.positions))
        self.positions = [position for name, position in setting.layout.positions.items() if name in used]
        self._blend = isinstance(learner.estimator, Estimator) and not learner.estimator.through_origin
        self.on: ImportanceBasis = "training_rows" if cannot_overfit else "held_out_rows"
        self.blocks, self._folds = 0, 1
        if setting.population is not None:
            self.on, self._points = "population", self._plan_integral(asked)
        elif n < (2 if cannot_overfit else 4):
            raise Refusal("", f"{n} rows are too few to exchange values between")
        else:
            if not cannot_overfit:
                self._folds = min(_FOLDS, n // 2)
                self.learner = setting.learner(n - math.ceil(n / self._folds), "a fold's training part")
                self.blocks = min(self._folds, math.ceil(_ENOUGH_ROWS * self._folds / n))
            self._judged = min(n * max(1, self.blocks) // self._folds, 2 * _ENOUGH_ROWS)
            self._donors = min(_DONORS, math.ceil(2 * _ENOUGH_ROWS / self._judged))
            self._points = self._judged * self._donors

    def _plan_integral(self, asked: int | None) -> int:
        """A rule for the features, times its own margin in the exchanged one, is exact wherever the rule is."""
        population = self.setting.population
        assert population is not None
        with under("/estimator"):
            degree = self.loss.excess_degree(self.learner.degree, population)
        self._rule = population.exact_rule(degree, min(_MOST_EXACT // 2, (1 << 24) // population.dimension))
        if self._rule is not None:
            self._margins = [np.unique(self._rule.x[:, each], return_inverse=True) for each in self.positions]
            self._most = max((len(values) for values, _ in self._margins), default=0)
            if self._most * len(self._rule.x) <= _MOST_EXACT:
                return self._most * len(self._rule.x)
        self._rule = None
        self._scramble = scramble_size(population, asked, [256 if len(self.positions) <= 32 else 64])
        return GROUPS * self._scramble

    def seconds(self, *, linear: bool) -> float:
        each = 2e-8 * self.learner.values * self.setting.layout.outputs + (0 if linear else self.learner.cost.predict)
        swaps = (1 + len(self.positions)) * (1e-4 * max(1, self.blocks) + self._points * each)
        return swaps + self.blocks * self.learner.seconds(0) + self.setting.drawing_seconds(3 * self._points)

    def _increases(self, trained: Trained, x: Array, y: Array, donors: Array, weights: Array) -> Increases:
        """`y` holds responses or true means, and `weights` `[group, point]` gives each group's mean."""
        loss, shape = self.loss, (len(self.positions), trained.values)
        means, largest = np.zeros((len(weights), *shape)), np.zeros((_LARGEST * self._watches_tails, *shape))
        step = max(64, _CELLS_AT_ONCE // (trained.values * y.shape[1]))
        for start in range(0, len(x), step):
            rows = slice(start, start + step)
            base, swapped = _swapper(trained, x[rows], blend=self._blend)
            before = loss.excess(loss.scores(base), y[rows, None])
            for index, position in enumerate(self.positions):
                predictions = swapped(position, donors[rows, position])
                rises = loss.excess(loss.scores(predictions), y[rows, None]) - before
                means[:, index] += np.nan if np.isnan(predictions[0]).all() else weights[:, rows] @ rises
                if len(largest):
                    candidates = np.vstack([largest[:, index], abs(rises)])
                    largest[:, index] = np.partition(candidates, -_LARGEST, axis=0)[-_LARGEST:]
        return Increases(means, np.count_nonzero(weights, axis=1).astype(float), largest)

    @property
    def _watches_tails(self) -> bool:
        return self.on == "population" and self._rule is None and not self.loss.bounded

    def of_fit(self, trained: Trained, sample: Sample) -> list[Increases]:
        """What the whole sample's own fit gives, which is nothing where rows are held out."""
        if self.on == "population":
            return self._on_scrambles(trained) if self._rule is None else [self._on_rule(trained)]
        return [] if self.blocks else [self._on_rows(trained, sample, np.arange(sample.n), 0)]

    def of_fold(self, sample: Sample, fold: int) -> list[Increases]:
        held = folds_of(sample, self.setting.layout, self.setting.seed, self._folds) == fold
        trained = self.learner.fit(sample.take(np.flatnonzero(~held)), [1 + fold])
        return [self._on_rows(trained, sample, np.flatnonzero(held), fold)]

    def _true_means(self, x: Array) -> Array:
        assert self.setting.population is not None
        with under("/population"):
            return self.setting.population.truth(x).mean

    def _on_rule(self, trained: Trained) -> Increases:
        assert self._rule is not None
        x, weights = self._rule.x, self._rule.weights
        y, total = self._true_means(x), np.zeros((1, len(self.positions), trained.values))
        shares = [np.bincount(places, weights, minlength=self._most) for _, places in self._margins]
        for turn in range(self._most):
            donor = x[0].copy()
            donor[self.positions] = [values[min(turn, len(values) - 1)] for values, _ in self._margins]
            means = self._increases(trained, x, y, np.broadcast_to(donor, x.shape), weights[None]).means
            chances = np.array([each[turn] for each in shares])[:, None]
            total += np.where(chances > 0, chances * means, 0)
        return Increases(total, np.ones(1), total[:0])

    def _on_scrambles(self, trained: Trained) -> list[Increases]:
        """Each Sobol point has twice the dimensions: half place the case, and half its donor."""
        population, size, seed, found = self.setting.population, self._scramble, self.setting.seed, []
        assert population is not None
        step = max(1, _CELLS_AT_ONCE // (size * (GROUPS + population.dimension)))
        for start in range(0, GROUPS, step):
            groups = range(start, min(GROUPS, start + step))
            u = inside(np.vstack([*scrambled_sobol(seed, Stream.PERMUTATION, groups, size, 2 * population.dimension)]))
            x, donors = map(population.locate, np.hsplit(u, 2))
            weights = np.repeat(np.eye(len(groups)), size, axis=1) / size
            found.append(self._increases(trained, x, self._true_means(x), donors, weights))
        return found

    def _on_rows(self, trained: Trained, sample: Sample, rows: Indices, fold: int) -> Increases:
        """Values are exchanged only within small groups of rows, which keeps the groups independent."""
        rows = generator(self.setting.seed, Stream.PERMUTATION, fold).permutation(rows)[: 2 * _ENOUGH_ROWS]
        count = max(1, min(_GROUPS_OF_ROWS // max(1, self.blocks), len(rows) // (1 + self._donors)))
        place = np.tile(np.arange(len(rows)), self._donors)
        group, turn = place % count, np.arange(len(place)) // len(rows)
        size = np.bincount(group)[group] // self._donors
        donor = group + count * ((place // count + 1 + turn % (size - 1)) % size)
        weights = (group == np.arange(count)[:, None]) / (size * self._donors)
        x = sample.x[0]
        return self._increases(trained, x[rows[place]], sample.y[0, rows[place]], x[rows[donor]], weights)

    def measure(self, parts: Sequence[Increases]) -> Measure:
        """`[feature, sweep value]`."""
        means = np.concatenate([part.means for part in parts])
        if self.on != "population":
            sizes = np.concatenate([part.sizes for part in parts])
            return Measure(means, "resampling", sizes, floor=0 if len(means) > 1 else np.nan)
        if self._rule is not None:
            return Measure(means)
        if self.loss.bounded:
            return Measure(means, "quadrature", floor=1 / self._points)
        signal = float(np.square(self._true_means(self.setting.population.probe)).mean())  # type: ignore[union-attr]
        heavy = divergent(np.concatenate([part.largest for part in parts]), self._points, 1e10 * signal)
        return Measure(means, "quadrature", doubts={HEAVY_TAILS: heavy})
