"""The request for a bias-variance decomposition, and its result."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field

from truerisk.core.analyses.base import LossAnalysis, analysis_field
from truerisk.core.analyses.bootstrap import BootstrapStage
from truerisk.core.analyses.decomposition import DecompositionStage
from truerisk.core.analyses.points import At, Place, Prediction, at_field, locate
from truerisk.core.analyses.replicates import Replicates
from truerisk.core.definition import about, integer
from truerisk.core.errors import Refusal
from truerisk.core.estimate import Metrics
from truerisk.core.results import ANALYSIS, Point, Swept
from truerisk.core.setting import Setting
from truerisk.core.study import Stage


class DecomposedAt(Place):
    """Many fits at one point."""

    predictions: Annotated[list[Prediction], about("The first 20 replicates' predictions.")]
    prediction: NotRequired[Annotated[Prediction, about("With a population: the mean or main prediction.")]]
    metrics: NotRequired[Metrics]


class BiasVariancePoint(Point):
    """Averages over training samples."""

    replicates: Annotated[int, about("The number of training samples.")]
    at: NotRequired[Annotated[list[DecomposedAt], about("The same at each point that was asked about.")]]


class BiasVarianceResult(BiasVariancePoint):
    """The result of `bias_variance`."""

    analysis: Annotated[Literal["bias_variance"], ANALYSIS]
    sweep: NotRequired[Swept[BiasVariancePoint]]


def check_replicates(count: int, setting: Setting) -> None:
    if count > (limit := setting.limits.max_replicates):
        raise Refusal("/replicates", f"replicates is {count:,}, and the limit is {limit:,}")


class BiasVariance(LossAnalysis):
    """Fit many training samples, and split the expected risk into noise, bias and variance."""

    analysis: Literal["bias_variance"] = analysis_field()
    replicates: Annotated[int, *integer(ge=2)] = Field(200, description="How many training samples to fit.")
    redraw: Literal["sample", "noise"] = Field(
        "sample", description="`noise` keeps the sample's features, drawn or given, and redraws only the responses."
    )
    at: At | None = at_field()

    @property
    def needs_response(self) -> bool:
        return self.redraw == "sample" and self.population is None

    def stage(self, setting: Setting) -> Stage:
        check_replicates(self.replicates, setting)
        at, fixed = locate(self.at, setting, self.sweep_length), self.redraw == "noise"
        if setting.population is None:
            if fixed:
                raise Refusal("/redraw", "responses are redrawn from a population, and there is none")
            return BootstrapStage(setting, self.judged_by, self.replicates, at)
        if setting.rows is not None:
            if not fixed:
                raise Refusal(
                    "/sample",
                    'given rows cannot be drawn again: give {"n": ...}, or add "redraw": "noise" to keep their '
                    "features, or leave out the population to resample them",
                )
            try:
                setting.population.truth(setting.rows.sample.x[0])
            except Refusal as refusal:
                raise Refusal("/sample", f"no response can be drawn: {refusal.faults[0].detail}") from None
        asked = self.integration_points
        return DecompositionStage(Replicates(setting, self.judged_by, self.replicates, at, asked, fixed_design=fixed))
