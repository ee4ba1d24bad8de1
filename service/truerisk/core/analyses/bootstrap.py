"""Bias and variance from data alone: fits to bootstrap samples, judged on the rows that each never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from truerisk.core.analyses.canvas import Canvas
from truerisk.core.analyses.groups import LISTED_REPLICATES
from truerisk.core.analyses.main_prediction import corrected_bias
from truerisk.core.analyses.points import known_means, places, shown
from truerisk.core.analyses.replicates import PICTURED_REPLICATES
from truerisk.core.analyses.row_losses import RowLosses
from truerisk.core.errors import Failure, Refusal
from truerisk.core.estimators.learner import Incidents
from truerisk.core.evidence import Picture
from truerisk.core.integration import GROUPS
from truerisk.core.losses import Loss
from truerisk.core.randomness import Stream, generators
from truerisk.core.setting import Setting
from truerisk.core.study import Findings, Stage, part_of
from truerisk.core.table import Array

METHOD = (
    "Without a population, bias cannot be told from noise. Each fit is to a bootstrap sample, which holds about 63% "
    "of the distinct rows, and is judged on the others; so test_risk tends to be above that of a fit to all rows."
)
EFFECTS = (
    "Under this loss, bias_squared_plus_noise is the loss of the main prediction, and variance is the rest of "
    "test_risk. Under zero_one it can be negative."
)
# Floats that all blocks' sums may hold together, before there are fewer blocks.
_CELLS_IN_ALL = 1 << 24


@dataclass(eq=False)
class _Sums:
    """For each row, over the fits that never saw it."""

    counts: Array
    scores: Array
    losses: Array
    listed: list[Array] = field(default_factory=list)
    fits: list[Any] = field(default_factory=list)
    incidents: Incidents = field(default_factory=Incidents)


class BootstrapStage(Stage):
    def __init__(self, setting: Setting, loss: Loss, count: int, at: Array | None) -> None:
        self.setting, self.loss, self.count, self.at = setting, loss, count, at
        self.learner, self.canvas = setting.learner(), Canvas(setting, planes=False)
        if setting.n < 3:
            raise Refusal("/sample", f"resampling needs at least 3 rows, and there are {setting.n}")
        cells = setting.n * setting.values * (setting.layout.outputs + 1)
        if cells > (limit := setting.limits.max_cells):
            raise Refusal("/sweep/values", f"rows times sweep values times outputs come to {cells:,}, over {limit:,}")
        self.seconds = self.learner.seconds(0.4 * setting.n, count) + count * (5e-5 + 3e-8 * cells)
        self.blocks = min(max(1, _CELLS_IN_ALL // cells), self.learner.blocks_worth(self.seconds, 5e-4), GROUPS, count)

    def compute(self, block: int) -> _Sums:
        sample, loss, values = self.setting.sample(), self.loss, self.setting.values
        n = sample.n
        sums = _Sums(np.zeros(n), np.zeros((n, values, sample.y.shape[-1])), np.zeros((n, values)))
        replicates = part_of(self.count, block, self.blocks)
        for batch in self.learner.batches(replicates):
            drawn = np.array(
                [rng.integers(n, size=n) for rng in generators(self.setting.seed, Stream.BOOTSTRAP, batch)]
            )
            trained = self.learner.fit(sample.take(drawn), batch)
            seen = np.zeros(drawn.shape, dtype=bool)
            np.put_along_axis(seen, drawn, True, axis=1)
            # Each replicate's unseen rows first, padded with seen ones to a common length.
            unseen = n - seen.sum(1)
            order = np.argsort(seen, axis=1, kind="stable")[:, : max(1, unseen.max())]
            sums.counts += (~seen).sum(0)
            for rows, predictions in trained.chunks(sample.x[0][order]):
                scores = loss.scores(predictions)
                losses = loss.excess(scores, sample.y[0][order[:, rows], None])
                for each, real in enumerate(np.maximum(unseen - rows.start, 0)):
                    sums.scores[order[each, rows][:real]] += scores[each, :real]
                    sums.losses[order[each, rows][:real]] += losses[each, :real]
            sums.incidents += trained.incidents()
            if self.at is not None and batch[0] < LISTED_REPLICATES:
                sums.listed.extend(trained.predict(self.at)[: LISTED_REPLICATES - batch[0]])
            if batch[0] < PICTURED_REPLICATES and (fits := self.canvas.fits(trained)) is not None:
                sums.fits.extend(fits[: PICTURED_REPLICATES - batch[0]])
        return sums

    def combine(self, partials: Sequence[_Sums]) -> Findings:
        loss, sample, values = self.loss, self.setting.sample(), self.setting.values
        counts, scores, losses = (
            reduce(add, sums) for sums in zip(*((p.counts, p.scores, p.losses) for p in partials), strict=True)
        )
        rows = np.flatnonzero(counts >= 2)
        if not len(rows):
            raise Failure(f"No row was left out of two of the {self.count} bootstrap samples. Use more replicates.")
        counts = counts[rows, None]
        total = losses[rows] / counts
        bias = loss.excess(loss.main(scores[rows] / counts[..., None]), sample.y[0, rows, None])
        if not self.learner.learns:
            bias = total
        elif loss.quadratic:
            bias = corrected_bias(bias, total, counts)
            bias -= np.minimum(bias.mean(0), 0)
        measures = {}
        for name, term in (("test_risk", total), ("bias_squared_plus_noise", bias), ("variance", total - bias)):
            tally = RowLosses.none(sample.n, values)
            tally.add(rows, term)
            measures[name] = tally.measure()
        notes = [METHOD] if loss.quadratic else [METHOD, EFFECTS]
        if len(rows) < sample.n:
            notes.append(f"{sample.n - len(rows):,} rows were left out of fewer than two fits, and are not judged.")
        incidents = reduce(add, (each.incidents for each in partials))
        listed = [own for each in partials for own in each.listed]
        details = [
            {"replicates": self.count, "notes": [*notes, *incidents.notes(value)], **self._at(listed, value)}
            for value in range(values)
        ]
        return Findings(measures, details, lambda value: self._picture(partials, value))

    def _at(self, listed: list[Array], value: int) -> dict[str, Any]:
        if self.at is None:
            return {}
        layout = self.setting.layout
        each = zip(*(shown(layout, own[:, value]) for own in listed), strict=True)
        where = places(layout, self.at, known_means(self.setting, self.at))
        return {"at": [{**place, "predictions": list(own)} for place, own in zip(where, each, strict=True)]}

    def _picture(self, partials: Sequence[_Sums], value: int) -> Picture:
        fits = [own[:, value] for each in partials for own in each.fits]
        return self.canvas.picture(self.canvas.shown_rows(self.setting.sample()), np.array(fits) if fits else None)
