"""What one group of replicates adds up, at its own integration points and at the points that all groups share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from truerisk.core.analyses.main_prediction import corrected_bias
from truerisk.core.analyses.true_risk import Ground, TrueRisk
from truerisk.core.integration import GroupIntegral
from truerisk.core.table import Array

LISTED_REPLICATES = 20
# The median and the check for heavy tails use the first so many replicates, so that memory does not grow with them.
_KEPT_EXCESS_RISKS = 10_000
_KEPT_TRAINING_RISKS = 1_000


@dataclass(eq=False)
class Group:
    """Means over a group's replicates, and some of their own values. The last axes are sweep value, then output."""

    count: int
    noise: GroupIntegral | None
    training: Array
    common_scores: Array
    at_scores: Array
    at_excess: Array
    # `[sweep value, term]`: the excess risk and, under a quadratic loss, the squared bias.
    excess: GroupIntegral | None = None
    # Each kept replicate's training risk and excess risk, in batches of `[replicate, sweep value]`.
    training_risks: list[Array] = field(default_factory=list)
    excess_risks: list[Array] = field(default_factory=list)
    # The first replicates' predictions at the points under `at`.
    listed: dict[int, Array] = field(default_factory=dict)


class GroupTally:
    """A group while it is computed. Each `add` takes some of its replicates' predictions at some of the points."""

    def __init__(self, risk: TrueRisk, ground: Ground, count: int, values: int, common: int, at: int) -> None:
        self._risk, self._loss, self._shape = risk, risk.loss, (values, risk.population.layout.outputs)
        self.rule, self._truth, noise = ground
        self.group = Group(count, noise, np.zeros(values), self._zeros(common), self._zeros(at), np.zeros((at, values)))
        self._excess = np.zeros((len(self.rule.x), values))
        self._scores = self._zeros(len(self.rule.x) if risk.loss.quadratic else 0)

    def _zeros(self, points: int) -> Array:
        return np.zeros((points, *self._shape))

    def add_own(self, rows: slice, predictions: Array) -> Array:
        """Gives these points' part of each replicate's excess risk."""
        scores = self._loss.scores(predictions)
        losses = self._loss.excess(scores, self._truth.mean[rows, None])
        self._excess[rows] += losses.sum(0)
        if self._loss.quadratic:
            self._scores[rows] += scores.sum(0)
        return self.rule.weights[rows] @ losses

    def add_common(self, rows: slice, predictions: Array) -> None:
        self.group.common_scores[rows] += self._loss.scores(predictions).sum(0) / self.group.count

    def add_at(self, rows: slice, predictions: Array, replicates: Sequence[int], means: Array) -> None:
        group, scores = self.group, self._loss.scores(predictions)
        group.at_scores[rows] += scores.sum(0) / group.count
        group.at_excess[rows] += self._loss.excess(scores, means[rows, None]).sum(0) / group.count
        for replicate, own in zip(replicates, predictions, strict=True):
            if replicate < LISTED_REPLICATES:
                if replicate not in group.listed:
                    group.listed[replicate] = self._zeros(len(means))
                group.listed[replicate][rows] = own

    def add_risks(self, risks: Array, replicates: Sequence[int]) -> None:
        self.group.training += risks[0].sum(0) / self.group.count
        self.group.training_risks.append(risks[0, np.array(replicates) < _KEPT_TRAINING_RISKS])
        self.group.excess_risks.append(risks[1, np.array(replicates) < _KEPT_EXCESS_RISKS])

    def finished(self) -> Group:
        count = self.group.count
        terms = [self._excess / count]
        if self._loss.quadratic:
            of_mean = self._loss.excess(self._scores / count, self._truth.mean[:, None])
            terms.append(corrected_bias(of_mean, terms[0], count))
        self.group.excess = self._risk.excess.integrate(self.rule, np.stack(terms, axis=-1))
        return self.group
