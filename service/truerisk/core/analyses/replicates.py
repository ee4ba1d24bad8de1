"""One block of a bias-variance study: fits to some of the replicates, summed at the points that matter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from truerisk.core.analyses.canvas import Canvas
from truerisk.core.analyses.main_prediction import corrected_bias
from truerisk.core.analyses.points import true_means
from truerisk.core.analyses.true_risk import TrueRisk, scramble_size
from truerisk.core.errors import Refusal, under
from truerisk.core.estimators.learner import Incidents, Trained
from truerisk.core.integration import GROUPS, GroupIntegral, Integration
from truerisk.core.layout import Sample
from truerisk.core.losses import Loss
from truerisk.core.populations.base import Rule
from truerisk.core.randomness import Stream
from truerisk.core.setting import Setting
from truerisk.core.table import Array

LISTED_REPLICATES = 20
PICTURED_REPLICATES = 12
# The median and the check for heavy tails use the first so many replicates, so that memory does not grow with them.
_KEPT_REPLICATES = 10_000
_SCRAMBLE_SIZES = (256, 512, 1024, 1024, 2048)
_COMMON_SCRAMBLE_SIZE = 32
_REPLICATES_A_ROUND = 2000
_MOST_ROUNDS = 10


@dataclass(eq=False)
class Block:
    """Means over a block's replicates, and some of their own values. The last axes are sweep value, then output."""

    count: int
    noise: GroupIntegral | None
    training: Array
    # `[sweep value, term]`: the excess risk and, under a quadratic loss, the squared bias.
    excess: GroupIntegral | None = None
    common_scores: Array | None = None
    at_scores: Array | None = None
    at_excess: Array | None = None
    # Each kept replicate's training risk and excess risk.
    risks: list[Array] = field(default_factory=list)
    listed: dict[int, Array] = field(default_factory=dict)
    fits: Any = None
    rows: Sample | None = None
    incidents: Incidents = field(default_factory=Incidents)


class Replicates:
    """Replicate r belongs to block r modulo the number of blocks, and each block has its own integration points."""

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
        points = scramble_size(self.population, asked, _SCRAMBLE_SIZES)
        self.risk = TrueRisk(self.learner, loss, points, most_exact=max(4096, 2 * points))
        rounds = min(math.ceil(count / _REPLICATES_A_ROUND), _MOST_ROUNDS)
        self.blocks = min(GROUPS * rounds, count // 2)
        self.at_means = None if at is None else true_means(setting, at)
        self.common: Integration | None = None
        if not loss.quadratic:
            self.common = Integration(
                self.population,
                loss.excess_degree(self.learner.degree, self.population),
                setting.seed,
                points=_COMMON_SCRAMBLE_SIZE if asked is None else max(_COMMON_SCRAMBLE_SIZE, points // 16),
                most_exact=4096,
                stream=Stream.COMMON_POINTS,
                bounded=loss.bounded,
                check=self.learner.check_points,
            )
        kept = (0 if at is None else len(at)) + (self.common.points * len(self.common.groups) if self.common else 0)
        if (cells := self.blocks * kept * setting.values * setting.layout.outputs) > setting.limits.max_cells:
            raise Refusal(
                "/sweep/values" if setting.values > 1 else "/replicates",
                f"this would hold {cells:,} scores (points times classes times sweep values, for each group of "
                f"replicates), and the limit is {setting.limits.max_cells:,}",
            )
        each = (
            self.learner.seconds(setting.n + self.risk.excess.points + kept) + setting.drawing_seconds(setting.n) - 4e-5
        )
        self.seconds = count * each + self.blocks * (5e-4 + setting.drawing_seconds(self.risk.excess.points))

    @cached_property
    def common_rules(self) -> list[Rule]:
        return [self.common.rule(group) for group in self.common.groups] if self.common else []

    @cached_property
    def common_points(self) -> Array:
        return np.concatenate([rule.x for rule in self.common_rules])

    def _draw(self, replicates: Sequence[int]) -> Sample:
        if not self.fixed_design:
            return self.setting.draw(replicates)
        with under("/population"):
            return self.population.draw(self.setting.n, self.setting.seed, replicates, x=self.setting.sample().x[0])

    def _zeros(self, points: int) -> Array:
        return np.zeros((points, self.setting.values, self.setting.layout.outputs))

    def compute(self, number: int) -> Block:
        loss, values, replicates = self.loss, self.setting.values, range(number, self.count, self.blocks)
        count = len(replicates)
        rule, truth, noise = self.risk.group(number)
        block = Block(count, noise, np.zeros(values))
        excess = np.zeros((len(rule.x), values))
        scores = self._zeros(len(rule.x)) if loss.quadratic else None
        if self.common is not None:
            block.common_scores = self._zeros(len(self.common_points))
        if self.at is not None:
            block.at_scores, block.at_excess = self._zeros(len(self.at)), np.zeros((len(self.at), values))
        for batch in self.learner.batches(replicates):
            sample = self._draw(batch)
            trained = self.learner.fit(sample, batch)
            risks = np.zeros((2, len(batch), values))
            for rows, predictions in trained.training_chunks():
                risks[0] += loss.excess(loss.scores(predictions), sample.y[:, rows, None]).sum(1) / sample.n
            for rows, predictions in trained.chunks(rule.x):
                scored = loss.scores(predictions)
                losses = loss.excess(scored, truth.mean[rows, None])
                risks[1] += rule.weights[rows] @ losses
                excess[rows] += losses.sum(0)
                if scores is not None:
                    scores[rows] += scored.sum(0)
            block.training += risks[0].sum(0) / count
            block.risks.append(risks[:, np.array(batch) < _KEPT_REPLICATES].copy())
            block.incidents += trained.incidents()
            self._at_shared_points(trained, batch, block)
            if batch[0] == number and number * (self.count // self.blocks) < PICTURED_REPLICATES:
                block.fits, block.rows = self._pictured(trained, sample, number), self.canvas.shown_rows(sample)
        terms = [excess / count]
        if scores is not None:
            terms.append(corrected_bias(loss.excess(scores / count, truth.mean[:, None]), terms[0], count))
        block.excess = self.risk.excess.integrate(rule, np.stack(terms, axis=-1))
        return block

    def _pictured(self, trained: Trained, sample: Sample, number: int) -> Any:
        """A plane has so many points that only the first replicate's fit is kept there."""
        if len(self.canvas.axes) < 2:
            return self.canvas.fits(trained)
        return None if number else self.canvas.fits(self.learner.fit(Sample(sample.x[:1], sample.y[:1]), [0]))

    def _at_shared_points(self, trained: Trained, batch: Sequence[int], block: Block) -> None:
        if block.common_scores is not None:
            for rows, predictions in trained.chunks(self.common_points):
                block.common_scores[rows] += self.loss.scores(predictions).sum(0) / block.count
        if self.at is None or self.at_means is None or block.at_scores is None or block.at_excess is None:
            return
        listed = {each: self._zeros(len(self.at)) for each in batch if each < LISTED_REPLICATES}
        for rows, predictions in trained.chunks(self.at):
            scored = self.loss.scores(predictions)
            block.at_scores[rows] += scored.sum(0) / block.count
            block.at_excess[rows] += self.loss.excess(scored, self.at_means[rows, None]).sum(0) / block.count
            for kept, own in zip(listed.values(), predictions, strict=False):
                kept[rows] = own
        block.listed |= listed
