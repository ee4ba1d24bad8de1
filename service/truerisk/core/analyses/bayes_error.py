"""The lowest error rate that any classifier can have: from a population, or bounded from a sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from pydantic import Field

from truerisk.core.analyses.base import Analysis, IntegrationPoints, analysis_field
from truerisk.core.analyses.canvas import Canvas
from truerisk.core.analyses.points import At, Predicted, at_field, locate, places, predicted, true_means
from truerisk.core.analyses.row_losses import judge
from truerisk.core.analyses.true_risk import scramble_size
from truerisk.core.definition import about
from truerisk.core.errors import Refusal, under
from truerisk.core.estimate import Measure
from truerisk.core.estimators.knn import Knn
from truerisk.core.evidence import Picture
from truerisk.core.integration import GroupIntegral, Integration
from truerisk.core.layout import Sample
from truerisk.core.losses import LOSSES
from truerisk.core.populations.base import MOST_EXACT
from truerisk.core.results import ANALYSIS, Point, Swept
from truerisk.core.setting import Setting
from truerisk.core.study import Findings, Stage
from truerisk.core.table import Array

BOUND = "A large-sample bound (Cover and Hart), from the leave-one-out error of 1-NN on standardised features."
SMALL_SAMPLES = (
    "The bounds hold as n grows. With few rows or many features 1-NN does worse than its limit, so both come out "
    "too high, and the Bayes error can lie below the lower one."
)
_SCRAMBLE_SIZES = (1024, 4096)
_PICTURED_ROWS = 200
# The irreducible Brier loss, 1 − Σp², is also the chance that two draws at one point differ.
_IRREDUCIBLE_OF = {"bayes_error": LOSSES["zero_one"], "nearest_neighbor_limit": LOSSES["brier"]}


class BayesErrorPoint(Point):
    """The Bayes error rate."""

    at: NotRequired[Annotated[list[Predicted], about("The Bayes classifier at each point that was asked about.")]]


class BayesErrorResult(BayesErrorPoint):
    """The result of `bayes_error`."""

    analysis: Annotated[Literal["bayes_error"], ANALYSIS]
    sweep: NotRequired[Swept[BayesErrorPoint]]


class BayesError(Analysis):
    """A population gives the Bayes error rate and the limit of 1-NN's. A sample gives large-sample bounds on it."""

    needs_sample = False

    analysis: Literal["bayes_error"] = analysis_field()
    at: At | None = at_field()
    integration_points: IntegrationPoints = Field(None)

    def stage(self, setting: Setting) -> Stage:
        if setting.layout.classes is None:
            raise Refusal(
                "/population" if setting.population else "/sample",
                "the Bayes error rate is for classes, but the response is a number; cut it with a threshold, or "
                'ask for "risk" with the estimator {"kind": "bayes"}',
            )
        if setting.population is None and self.at is not None:
            raise Refusal("/at", "the Bayes classifier is known only from a population")
        return BayesErrorStage(setting, locate(self.at, setting, self.sweep_length), self.integration_points)


class BayesErrorStage(Stage):
    """A block for each group of integration points, then one for the sample."""

    loss = LOSSES["zero_one"]

    def __init__(self, setting: Setting, at: Array | None, asked: int | None) -> None:
        self.setting, self.at, population = setting, at, setting.population
        self.conditional, self.seconds = population is None, 0.0
        self._at_means = None if at is None else true_means(setting, at)
        self.integration: Integration | None = None
        self.blocks = self._groups = 0
        if population is not None:
            degree, points = population.mean_degree.opaque(), scramble_size(population, asked, _SCRAMBLE_SIZES)
            self.integration = Integration(
                population, degree, setting.seed, points=points, most_exact=MOST_EXACT, bounded=True
            )
            self.blocks = self._groups = len(self.integration.groups)
            self.seconds = self._groups * (2e-4 + setting.drawing_seconds(self.integration.points))
        if setting.n:
            if setting.n < 2:
                raise Refusal("/sample", "nearest-neighbour bounds need at least 2 rows")
            self.learner = replace(setting, variants=[Knn(kind="knn", k=1)]).learner()
            self.blocks += 1
            self.seconds += self.learner.seconds(setting.n)

    def compute(self, block: int) -> GroupIntegral | Measure:
        if self.integration is not None and block < self._groups:
            return self.integration.integrals(self._errors_at, range(block, block + 1))[0]
        sample = self.setting.sample()
        numeric = [feature.levels is None for feature in self.setting.layout.features]
        sd = sample.x.std(1, keepdims=True)
        trained = self.learner.fit(Sample(sample.x / np.where(numeric & (sd > 0), sd, 1), sample.y))
        return judge(trained.leave_one_out_chunks(), sample, self.loss, 1).losses.measure()

    def _errors_at(self, x: Array) -> Array:
        assert self.setting.population is not None
        with under("/population"):
            truth = self.setting.population.truth(x)
        return np.column_stack([loss.irreducible(truth) for loss in _IRREDUCIBLE_OF.values()])

    def combine(self, partials: Sequence[Any]) -> Findings:
        layout, measures = self.setting.layout, {}
        details: dict[str, Any] = {}
        if self.integration is not None:
            both = self.integration.measure(partials[: self._groups])
            measures = {name: both.entry(index) for index, name in enumerate(_IRREDUCIBLE_OF)}
        if self.setting.n:
            measures |= _bounds(partials[-1], layout.outputs)
            details["notes"] = [SMALL_SAMPLES]
        if self.at is not None and self._at_means is not None:
            details["at"] = predicted(layout, places(layout, self.at, self._at_means), self._at_means)
        return Findings(measures, [details], self._picture)

    def _picture(self, value: int) -> Picture:
        canvas = Canvas(self.setting)
        drawn = self.setting if self.setting.n else replace(self.setting, n=_PICTURED_ROWS)
        return canvas.picture(canvas.shown_rows(drawn.sample()))


def _bounds(nearest: Measure, classes: int) -> dict[str, Measure]:
    """R ≤ R₁ ≤ R·(2 − R/c), where c = 1 − 1/classes is the error of guessing and R₁ that of 1-NN."""
    guessing = 1 - 1 / max(classes, 2)

    def lower(error: Array) -> Array:
        return guessing * (1 - np.sqrt(1 - np.clip(error / guessing, 0, 1)))

    value, error = nearest.value, nearest.std_error
    lower_error = (lower(value + error) - lower(value - error)) / 2
    return {
        "bayes_error_lower": Measure.known(lower(value), "resampling", lower_error, BOUND),
        "bayes_error_upper": replace(nearest, note=BOUND).moved_to(np.minimum(value, guessing)),
    }
