"""The request for inference, and its stage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Annotated, Any, Literal

from pydantic import Field

from truerisk.core.analyses.base import LossAnalysis, analysis_field
from truerisk.core.analyses.bias_variance import check_replicates
from truerisk.core.analyses.inference import goodness
from truerisk.core.analyses.inference.coverage import Tally, tally
from truerisk.core.analyses.inference.explanations import (
    EFFECT_POINTS,
    MOST_RULES,
    partial_effects,
    rules,
    tree_picture,
)
from truerisk.core.analyses.inference.importance import Importance, Increases
from truerisk.core.analyses.inference.intervals import Tables, has_intervals, residual_squares
from truerisk.core.analyses.inference.powers import PowerTerms
from truerisk.core.analyses.inference.table import coefficient_table
from truerisk.core.analyses.inference.terms import LinearTerms, Terms
from truerisk.core.analyses.inference.truth import Limits, has_limit
from truerisk.core.definition import Flag, integer
from truerisk.core.errors import Refusal
from truerisk.core.estimate import Measure
from truerisk.core.estimators.gam import Gam, GamFit
from truerisk.core.estimators.gaussian import Lda
from truerisk.core.estimators.learner import Learner, Trained
from truerisk.core.estimators.least_squares import whitener
from truerisk.core.estimators.linear import LeastSquaresFit, LinearEstimator
from truerisk.core.estimators.logistic import MOST_COEFFICIENTS, Logistic
from truerisk.core.estimators.polynomial import Polynomial
from truerisk.core.estimators.svm import LinearSvm
from truerisk.core.estimators.trees.single import Tree, TreeFit
from truerisk.core.evidence import Picture
from truerisk.core.layout import Sample
from truerisk.core.setting import Setting
from truerisk.core.study import Findings, Stage, part_of

# Coefficients, importances, rules and points of partial effects, over a whole sweep.
MOST_ENTRIES = 200_000
# With this many rows for each coefficient, a linear fit's optimism on its own rows is about 2% of the noise.
_ROWS_A_COEFFICIENT = 100
_BLOCK_SECONDS = 0.1
_MOST_BLOCKS = 200


class Inference(LossAnalysis):
    """Fit once and read the fit: coefficients with tests and intervals, importance, partial effects, or rules."""

    analysis: Literal["inference"] = analysis_field()
    replicates: Annotated[int, *integer(ge=2)] | None = Field(
        None, description="With a population: how many samples of this size to draw for each interval's `coverage`."
    )
    importance: Flag = Field(True, description="Whether to find each feature's permutation importance.")

    def stage(self, setting: Setting) -> Stage:
        if self.replicates is not None:
            if setting.population is None:
                raise Refusal("/replicates", "coverage is found from fresh samples, which need a population")
            check_replicates(self.replicates, setting)
        return InferenceStage(self, setting)


def _terms_of(learner: Learner) -> Terms | None:
    if isinstance(learner.estimator, Polynomial):
        return PowerTerms(learner)
    return LinearTerms(learner) if isinstance(learner.estimator, LinearEstimator | Logistic | Lda | LinearSvm) else None


@dataclass(eq=False)
class _Partial:
    measures: dict[str, Measure] = field(default_factory=dict)
    details: list[dict[str, Any]] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    increases: list[Increases] = field(default_factory=list)
    tallies: dict[int, Tally] = field(default_factory=dict)


class InferenceStage(Stage):
    """The first block reads the fit. Any held-out folds follow, and then the replicates."""

    def __init__(self, request: Inference, setting: Setting) -> None:
        self.setting, self.loss, self.replicates = setting, request.judged_by, request.replicates or 0
        self.learner = learner = setting.learner()
        self.terms, self.notes = _terms_of(learner), []
        self._check_size(request)
        reading = self._reading_seconds()
        self.seconds = 1e-3 + reading + (0 if setting.rows else setting.drawing_seconds(setting.n))
        self.limits, self.importance = None, self._importance(request) if request.importance else None
        if self.importance is not None:
            plain = all(term.position is not None for term in learner.shape.inputs.terms)
            linear = plain and isinstance(learner.estimator, LinearEstimator | Logistic | Lda)
            self.seconds += self.importance.seconds(linear=linear)
        if self.terms and self.terms.outputs and setting.population is not None:
            if has_limit(learner):
                self.limits = Limits(learner, self.terms, request.integration_points, setting.limits.max_cells)
                self.seconds += self.limits.seconds
            else:
                self.notes.append(f"The limits of {learner.estimator.kind}'s coefficients are not computed.")
        self._covered = [value for value, each in enumerate(learner.variants) if self.limits and has_intervals(each)]
        self._folds, self._parts = self.importance.blocks if self.importance else 0, 0
        if self.limits is not None and self.replicates and self._covered:
            work = self.replicates * (reading + setting.drawing_seconds(setting.n) - setting.drawing_seconds(0))
            # Each block finds the limits again, so blocks are few enough for that to cost little.
            wanted = math.ceil(work / max(_BLOCK_SECONDS, 5 * self.limits.seconds))
            self._parts = min(self.replicates, _MOST_BLOCKS, wanted)
            self.seconds += work + self._parts * self.limits.seconds
        self.blocks = 1 + self._folds + self._parts

    def _reading_seconds(self) -> float:
        """To fit one sample and work out its table."""
        n, sizes = self.setting.n, set(self.terms.counts) if self.terms else ()
        outputs = len(self.terms.outputs) if self.terms and isinstance(self.learner.estimator, Logistic) else 1
        inverting = sum(2e-6 + 3e-10 * size**2 * outputs**3 * (min(n, size) + 100) for size in sizes)
        return 1.5 * self.learner.seconds(n) + inverting

    def _check_size(self, request: Inference) -> None:
        learner, layout, terms = self.learner, self.setting.layout, self.terms
        entries = len(layout.features) * request.importance * learner.values
        if terms is not None:
            entries += sum(terms.counts) * len(terms.outputs)
            count = len(terms.names) * len(terms.outputs)
            if isinstance(learner.estimator, Logistic) and count > MOST_COEFFICIENTS:
                cause = f"the table would have {count:,} coefficients, and the limit is {MOST_COEFFICIENTS:,}"
                raise Refusal("/estimator/features", f"{cause}; choose fewer features")
        elif isinstance(learner.estimator, Gam):
            points = sum(len(term.levels or ()) or EFFECT_POINTS for term in learner.shape.inputs.terms)
            entries += points * max(1, layout.outputs - 1)
        elif isinstance(learner.estimator, Tree):
            entries += min(MOST_RULES, self.setting.n) * learner.values * (1 + layout.outputs // 10)
        if (entries := entries * request.sweep_length // learner.values) > MOST_ENTRIES:
            raise Refusal(
                "/sweep/values" if request.sweep_length > 1 else "/estimator",
                f"the result could hold {entries:,} coefficients, importances, effects and rules, and the limit is "
                f"{MOST_ENTRIES:,}; use a shorter sweep or fewer features",
            )

    def _importance(self, request: Inference) -> Importance | None:
        learner, terms = self.learner, self.terms
        rigid = isinstance(terms, LinearTerms) and (
            self.setting.n >= _ROWS_A_COEFFICIENT * len(terms.names) * len(terms.outputs)
        )
        try:
            return Importance(self.setting, learner, self.loss, request.integration_points, rigid or not learner.learns)
        except Refusal as refusal:
            if self.setting.population is not None:
                raise
            self.notes.append(f"There is no importance, which needs rows held out: {refusal.faults[0].detail}.")
            return None

    def compute(self, block: int) -> _Partial:
        if block == 0:
            return self._read(self.setting.sample())
        if self.importance is not None and block <= self._folds:
            return _Partial(increases=self.importance.of_fold(self.setting.sample(), block - 1))
        assert self.limits is not None
        part = block - 1 - self._folds
        replicates = part_of(self.replicates, part, self._parts)
        return _Partial(tallies=tally(self.setting, self.limits, self._covered, replicates))

    def _read(self, sample: Sample) -> _Partial:
        trained = self.learner.fit(sample)
        incidents, fit, tables = trained.incidents(), trained.fit, Tables(self.terms, trained) if self.terms else None
        found, ranks = _Partial(increases=self.importance.of_fit(trained, sample) if self.importance else []), []
        for value, variant in enumerate(self.learner.variants):
            details: dict[str, Any] = {}
            notes: list[str] = []
            rank = None
            if tables is not None:
                details, notes = coefficient_table(tables, value, variant)
                rank = int(tables.basis(value).rank[0]) if has_intervals(variant) else None
                for row, truth in zip(details["coefficients"], self._truths(value), strict=False):
                    row["truth"] = truth
            elif isinstance(fit, GamFit):
                details["partial_effects"] = partial_effects(trained, fit)
                if isinstance(inner := fit.linear, LeastSquaresFit):
                    rank = 1 + whitener(inner.r[0, :, : inner.counts[0]])[0].shape[1]
            elif isinstance(fit, TreeFit):
                details["rules"], notes = rules(trained, fit, value)
                found.pictures.append(tree_picture(trained, fit, value))
            if self.replicates and value not in self._covered:
                notes.append("This fit has no intervals, so there is no coverage and no replicates were drawn.")
            if rank is None and self.setting.layout.classes is None:
                notes.append(goodness.DIVISOR_N)
            ranks.append(rank)
            found.details.append(details | {"notes": [*incidents.notes(value), *notes, *self.notes]})
        found.measures = self._goodness(trained, sample, tables, ranks)
        return found

    def _truths(self, value: int) -> Sequence[Any]:
        return self.limits.at(value).estimates() if self.limits else ()

    def _goodness(
        self, trained: Trained, sample: Sample, tables: Tables | None, ranks: Sequence[int | None]
    ) -> dict[str, Measure]:
        if self.setting.layout.classes is not None:
            likelihood = isinstance(self.learner.estimator, Logistic | Gam)
            return goodness.of_classes(trained, sample, self.loss, likelihood=likelihood)
        squares = tables.squares if tables else residual_squares(trained)
        return goodness.of_numbers(sample.y, squares[0, :, 0], ranks, intercept=not tables or tables.terms.intercept)

    def combine(self, partials: Sequence[_Partial]) -> Findings:
        details = [dict(each) for each in partials[0].details]
        if self.importance is not None:
            measure = self.importance.measure([part for each in partials for part in each.increases])
            names = [self.setting.layout.features[position].name for position in self.importance.positions]
            estimates = measure.estimates()
            for value, each in enumerate(details):
                pairs = zip(names, estimates[value :: len(details)], strict=True)
                each["importance"] = [{"name": name, "increase": increase} for name, increase in pairs]
                each["importance_on"] = self.importance.on
        for value in self._covered if self._parts else ():
            total = reduce(add, (each.tallies[value] for each in partials if each.tallies))
            rows = details[value]["coefficients"]
            coverages = total.estimates([row["truth"] for row in rows])
            rows = [row | {"coverage": coverage} for row, coverage in zip(rows, coverages, strict=True)]
            details[value] |= {"coefficients": rows, "replicates": self.replicates}
        pictures = partials[0].pictures
        return Findings(partials[0].measures, details, pictures.__getitem__ if pictures else None)
