"""Cross-validation: k-fold and leave-one-out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from pydantic import Field, Tag

from truerisk.core.analyses.base import LossAnalysis, analysis_field
from truerisk.core.analyses.one_fit import Examined, FitPoint, Integrals, OneFit
from truerisk.core.analyses.points import At, at_field, locate
from truerisk.core.analyses.row_losses import RowLosses, confusion_of, no_confusion
from truerisk.core.definition import about, by_shape, integer
from truerisk.core.errors import Refusal
from truerisk.core.estimators.learner import Incidents, Trained
from truerisk.core.layout import Sample
from truerisk.core.results import ANALYSIS, Swept
from truerisk.core.setting import Setting
from truerisk.core.splitting import Indices, folds_of
from truerisk.core.study import Findings, Stage, part_of
from truerisk.core.table import Array

_MOST_BLOCKS = 40


class CrossValidationPoint(FitPoint):
    """The cross-validated risk, beside the risks of the fit to the whole sample."""

    folds: Annotated[int, about("The number of folds.")]


class CrossValidationResult(CrossValidationPoint):
    """The result of `cross_validation`."""

    analysis: Annotated[Literal["cross_validation"], ANALYSIS]
    sweep: NotRequired[Swept[CrossValidationPoint]]


class CrossValidation(LossAnalysis):
    """Judge each row by a fit that never saw it. All preprocessing is fitted inside the fold."""

    analysis: Literal["cross_validation"] = analysis_field()
    folds: Annotated[
        Annotated[int, *integer(ge=2), Tag("<count>")] | Annotated[Literal["loo"], Tag("<loo>")],
        by_shape(lambda value: "<loo>" if isinstance(value, str) else "<count>", 'a number or "loo"'),
    ] = Field(10, description="How many folds, shuffled by the seed and stratified for classes; or `loo`.")
    at: At | None = at_field()

    def stage(self, setting: Setting) -> Stage:
        return CrossValidationStage(self, setting)


@dataclass(eq=False)
class _Partial:
    losses: RowLosses
    incidents: Incidents
    confusion: Array | None
    examined: Examined | None = None
    integrals: Integrals | None = None


class CrossValidationStage(Stage):
    """The first blocks are the whole sample's fit. The rest share the folds, unless that fit can leave one out."""

    def __init__(self, request: CrossValidation, setting: Setting) -> None:
        self.setting, self.loss, n = setting, request.judged_by, setting.n
        self.folds = n if request.folds == "loo" else request.folds
        if n < max(2, self.folds):
            raise Refusal(
                "/folds", f"{max(2, self.folds)} folds need as many rows, and there are {n}" + '; try "loo"' * (n > 1)
            )
        self.learner = setting.learner(n - math.ceil(n / self.folds), "a fold's training part")
        at = locate(request.at, setting, request.sweep_length)
        self.whole = OneFit(setting, setting.learner(), self.loss, at, request.integration_points)
        self._fold_of: Indices | None = None
        self._shortcut = self.folds == n and self.learner.estimator.leaves_one_out
        folding = self.learner.seconds(2 * n) if self._shortcut else self.learner.seconds(n / self.folds, self.folds)
        fold_blocks = min(self.folds, _MOST_BLOCKS, self.learner.blocks_worth(folding))
        self.blocks = self.whole.blocks + (0 if self._shortcut else fold_blocks)
        self.seconds = self.whole.seconds + folding

    def compute(self, block: int) -> _Partial:
        setting, sample = self.setting, self.setting.sample()
        partial = _Partial(
            RowLosses.none(sample.n, setting.values), Incidents(), no_confusion(self.loss, sample, setting.values)
        )
        if block >= self.whole.blocks:
            count, part = self.blocks - self.whole.blocks, block - self.whole.blocks
            self._refit(sample, np.array(part_of(self.folds, part, count)), partial)
            return partial
        trained = self.whole.learner.fit(sample)
        partial.integrals = self.whole.integrate(trained, sample, block)
        if block == 0:
            partial.examined = self.whole.examine(trained, sample)
            if self._shortcut:
                self._refit(sample, self._leave_one_out(trained, sample, partial), partial)
        return partial

    def _count(self, partial: _Partial, rows: Indices, predictions: Array, sample: Sample) -> None:
        y = sample.y[0].take(rows, axis=0)
        partial.losses.add(rows, self.loss.excess(self.loss.scores(predictions), y[:, None]))
        if partial.confusion is not None:
            partial.confusion += confusion_of(predictions, y)

    def _leave_one_out(self, trained: Trained, sample: Sample, partial: _Partial) -> Indices:
        """Count the rows that the whole sample's fit can leave out, and return the others."""
        others = []
        for rows, (predictions,) in trained.leave_one_out_chunks():
            numbers, told = np.arange(rows.start, rows.stop), ~np.isnan(predictions).any((1, 2))
            self._count(partial, numbers[told], predictions[told], sample)
            others.append(numbers[~told])
        return np.concatenate(others)

    def _refit(self, sample: Sample, folds: Indices, partial: _Partial) -> None:
        """Folds of one size are fitted together, as replicates are."""
        n, setting = sample.n, self.setting
        if self._fold_of is None:
            self._fold_of = (
                np.arange(n) if self.folds == n else folds_of(sample, setting.layout, setting.seed, self.folds)
            )
        for alike in (folds[folds < n % self.folds], folds[folds >= n % self.folds]):
            for batch in self.learner.batches(alike.tolist()):
                held = self._fold_of == np.array(batch)[:, None]
                training, testing = (np.array([*map(np.flatnonzero, each)]) for each in (~held, held))
                trained = self.learner.fit(sample.take(training), [1 + fold for fold in batch])
                for rows, predictions in trained.chunks(sample.take(testing).x):
                    self._count(partial, testing[:, rows].ravel(), np.concatenate(predictions), sample)
                partial.incidents += trained.incidents()

    def combine(self, partials: Sequence[_Partial]) -> Findings:
        assert partials[0].examined is not None
        findings = self.whole.findings(partials[0].examined, [each.integrals for each in partials if each.integrals])
        risk = reduce(add, (each.losses for each in partials)).measure()
        incidents = reduce(add, (each.incidents for each in partials))
        details: list[dict[str, Any]] = [
            each | {"folds": self.folds, "notes": [*each["notes"], *incidents.notes(value)]}
            for value, each in enumerate(findings.details)
        ]
        if partials[0].confusion is not None:
            for entry, counts in zip(details, reduce(add, (each.confusion for each in partials)), strict=True):
                entry["confusion"]["test"] = counts.tolist()
        return replace(findings, measures={"cv_risk": risk, **findings.measures}, details=details)

    @property
    def pairing(self) -> str:
        setting = self.setting
        thinned = any(each.parameter == "n" for each in setting.swept)
        seeded = self.folds < setting.n or setting.population is not None or thinned
        return f"folds {self.folds} of {setting.n} {setting.seed if seeded else ''}"
