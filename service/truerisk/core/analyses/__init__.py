"""Analyses. A new one is a request class with its stage, and an entry in each of these unions."""

from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from truerisk.core.analyses.base import Analysis
from truerisk.core.analyses.bayes_error import BayesError, BayesErrorResult
from truerisk.core.analyses.bias_variance import BiasVariance, BiasVarianceResult
from truerisk.core.analyses.cross_validation import CrossValidation, CrossValidationResult
from truerisk.core.analyses.inference.request import Inference
from truerisk.core.analyses.inference.results import InferenceResult
from truerisk.core.analyses.interpolation import Interpolation, InterpolationResult
from truerisk.core.analyses.risk import Risk, RiskResult
from truerisk.core.analyses.unsupervised import Unsupervised, UnsupervisedResult
from truerisk.core.definition import parse
from truerisk.core.limits import WorkLimits

RunRequest = Annotated[
    Risk | BiasVariance | BayesError | Interpolation | CrossValidation | Inference | Unsupervised,
    Field(discriminator="analysis"),
]
RunResult = Annotated[
    RiskResult
    | BiasVarianceResult
    | BayesErrorResult
    | InterpolationResult
    | CrossValidationResult
    | InferenceResult
    | UnsupervisedResult,
    Field(discriminator="analysis"),
]

_REQUEST: TypeAdapter[Analysis] = TypeAdapter(RunRequest)


def parse_request(body: Any, limits: WorkLimits) -> Analysis:
    """A decoded body, with definitions in place of names, as a request. Raises `Refusal`."""
    return parse(_REQUEST, body, limits)
