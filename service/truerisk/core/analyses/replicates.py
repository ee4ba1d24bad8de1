"""One block of a bias-variance study: fits to some of the replicates, summed at the points that matter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby
from typing import Any

import numpy as np

from truerisk.core.analyses.canvas import Canvas
from truerisk.core.analyses.groups import Group, GroupTally
from truerisk.core.analyses.points import true_means
from truerisk.core.analyses.true_risk import TrueRisk, scramble_size
from truerisk.core.errors import Refusal, under
from truerisk.core.estimators.learner import Incidents, Trained
from truerisk.core.integration import GROUPS, Integration
from truerisk.core.layout import Sample
from truerisk.core.losses import Loss
from truerisk.core.populations.base import Rule
from truerisk.core.randomness import Stream
from truerisk.core.setting import Setting
from truerisk.core.study import part_of
from truerisk.core.table import Array

PICTURED_REPLICATES = 12
_BLOCK_OVERHEAD = 1e-3
_CELLS_A_BLOCK = 1 << 21
_SCRAMBLE_SIZES = (256, 512, 1024)
# A fit that is a polynomial has no steps for the points to find.
_SMOOTH_SCRAMBLE_SIZES = (128, 512, 1024)
_COMMON_SCRAMBLE_SIZE = 32
_REPLICATES_A_ROUND = 2000
_MOST_ROUNDS = 10


@dataclass(eq=False)
class Block:
    """Some groups, with the fits and rows that a figure shows."""

    groups: list[Group] = field(default_factory=list)
    incidents: Incidents = field(default_factory=Incidents)
    fits: Any = None
    rows: Sample | None = None


class Replicates:
    """Replicate r belongs to group r modulo the number of groups, and each group has its own integration points."""

    def __init__(
        self, setting: Setting, loss: Loss, count: int, at: Array | None, asked: int | None, *, fixed_design: bool
    ) -> None:
        assert setting.population is not None
        self.setting, self.loss, self.count, self.at, self.fixed_design = setting, loss, count, at, fixed_design
        self.population, self.learner, self.canvas = (
            setting.population,
            setting.learner(),
            Canvas(setting, planes=setting.layout.classes is not None),
        )
        sizes = _SMOOTH_SCRAMBLE_SIZES if self.learner.degree.total < math.inf else _SCRAMBLE_SIZES
        points = scramble_size(self.population, asked, sizes)
        self.risk = TrueRisk(self.learner, loss, points, most_exact=max(4096, 2 * points))
        self.at_means = None if at is None else true_means(setting, at)
        # Every block's scores at the shared points are held at once, and several times over while they are combined.
        room = setting.limits.max_cells // (4 * GROUPS * setting.values * setting.layout.outputs)
        self.common: Integration | None = None
        if not loss.quadratic:
            finer = min(points // 16, 1 << (room // GROUPS).bit_length() >> 2) if asked else 0
            self.common = Integration(
                self.population,
                loss.excess_degree(self.learner.degree, self.population),
                setting.seed,
                points=max(_COMMON_SCRAMBLE_SIZE, finer),
                most_exact=4096,
                stream=Stream.COMMON_POINTS,
                bounded=loss.bounded,
                check=self.learner.check_points,
            )
        kept = (0 if at is None else len(at)) + (self.common.points * len(self.common.groups) if self.common else 0)
        if kept > room:
            raise Refusal(
                "/sweep/values" if setting.values > 1 else "/loss",
                f"the main prediction needs {kept:,} points, but with {setting.layout.outputs} classes and "
                f"{setting.values:,} sweep values max_cells leaves room for {room:,}; use a shorter sweep",
            )
        rounds = min(math.ceil(count / _REPLICATES_A_ROUND), _MOST_ROUNDS, room // max(1, kept) or 1)
        self.groups = min(GROUPS * rounds, count // 2)
        self.seconds = (
            self.learner.seconds(setting.n + self.risk.excess.points + kept, count)
            + count * (setting.n * self.population.seconds_a_point + 5e-6)
            + self.groups * (2e-4 + setting.drawing_seconds(self.risk.excess.points))
        )
        # Small fits cost mostly the calls into numpy, so several groups then share them.
        worth = self.learner.blocks_worth(self.seconds, _BLOCK_OVERHEAD)
        held = self.groups * self.risk.excess.points * setting.values * setting.layout.outputs
        self.blocks = min(self.groups, 2 * math.ceil(max(worth, held / _CELLS_A_BLOCK) / 2))

    @cached_property
    def common_rules(self) -> list[Rule]:
        return list(self.common.rules()) if self.common else []

    @cached_property
    def common_points(self) -> Array:
        return np.concatenate([rule.x for rule in self.common_rules])

    def _draw(self, replicates: Sequence[int]) -> Sample:
        if not self.fixed_design:
            return self.setting.draw(replicates)
        with under("/population"):
            return self.population.draw(self.setting.n, self.setting.seed, replicates, x=self.setting.sample().x[0])

    def compute(self, number: int) -> Block:
        numbers = part_of(self.groups, number, self.blocks)
        members = {group: range(group, self.count, self.groups) for group in numbers}
        shared = len(self.common_points) if self.common else 0, 0 if self.at is None else len(self.at)
        tallies = {
            group: GroupTally(self.risk, ground, len(members[group]), self.setting.values, *shared)
            for group, ground in zip(numbers, self.risk.grounds(numbers), strict=True)
        }
        block = Block()
        for batch in self.learner.batches([*chain(*members.values())]):
            sample = self._draw(batch)
            trained = self.learner.fit(sample, batch)
            spans, start = [], 0
            for group, own in groupby(batch, lambda replicate: replicate % self.groups):
                spans.append((tallies[group], slice(start, start := start + len([*own]))))
            self._count(trained, sample, spans)
            block.incidents += trained.incidents()
            if batch[0] == numbers[0]:
                block.fits, block.rows = (
                    self._pictured(trained, number),
                    None if number else self.canvas.shown_rows(sample),
                )
        block.groups = [tally.finished() for tally in tallies.values()]
        return block

    def _count(self, trained: Trained, sample: Sample, spans: list[tuple[GroupTally, slice]]) -> None:
        """Add a batch to its groups. `spans` say which of its replicates belong to which."""
        loss, batch = self.loss, trained.batch.replicates
        risks = np.zeros((2, len(batch), self.setting.values))
        for rows, predictions in trained.training_chunks():
            losses = loss.excess(loss.scores(predictions), sample.y[:, rows, None])
            risks[0] += np.full(rows.stop - rows.start, 1 / sample.n) @ losses
        x = spans[0][0].rule.x
        if len(spans) > 1 and self.risk.excess.exact is None:
            x = np.repeat(
                [tally.rule.x.T for tally, _ in spans], [span.stop - span.start for _, span in spans], axis=0
            ).mT
        for rows, predictions in trained.chunks(x):
            for tally, span in spans:
                risks[1, span] += tally.add_own(rows, predictions[span])
        for tally, span in spans:
            tally.add_risks(risks[:, span], batch[span])
        if self.common is not None:
            for rows, predictions in trained.chunks(self.common_points):
                for tally, span in spans:
                    tally.add_common(rows, predictions[span])
        if self.at is not None and self.at_means is not None:
            for rows, predictions in trained.chunks(self.at):
                for tally, span in spans:
                    tally.add_at(rows, predictions[span], batch[span], self.at_means)

    def _pictured(self, trained: Trained, number: int) -> Any:
        """The fits in a block's first batch, or fewer fitted anew where that is cheaper. A plane shows only one."""
        if not self.canvas.axes:
            return None
        if len(self.canvas.axes) == 1 and self.blocks == self.groups:
            fits = self.canvas.fits(trained) if number * (self.count // self.groups) < PICTURED_REPLICATES else None
            return None if fits is None else fits[:PICTURED_REPLICATES].copy()
        first = range(min(self.count, PICTURED_REPLICATES) if len(self.canvas.axes) == 1 else 1)
        return None if number else self.canvas.fits(self.learner.fit(self._draw(first), first))
