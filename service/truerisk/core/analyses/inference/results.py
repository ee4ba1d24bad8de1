"""The result of `inference`."""

from typing import Annotated, Literal, NotRequired

from typing_extensions import TypedDict

from truerisk.core.definition import about
from truerisk.core.estimate import Estimate
from truerisk.core.results import ANALYSIS, Point, Swept

ImportanceBasis = Literal["population", "held_out_rows", "training_rows"]

# `class` is a keyword, so this one is spelt as a call.
_Outcome = TypedDict(
    "_Outcome",
    {
        "class": NotRequired[Annotated[str, about("For classes: whose log-odds, score or indicator this is.")]],
        "against": NotRequired[Annotated[str, about("The class that it is set against.")]],
    },
)


class Coefficient(_Outcome):
    """One row of a coefficient table, in the data's own units. Penalised fits give only the estimate."""

    name: Annotated[str, about("`intercept`, a feature, `feature[level]`, or a product of powers of those.")]
    estimate: Annotated[float | None, about("The fitted value. Null if it is infinite or undefined.")]
    std_error: Annotated[float | None, about("Its textbook standard error, which assumes that the model is right.")]
    statistic: Annotated[float | None, about("The estimate over its standard error: t, or z for `logistic`.")]
    p_value: Annotated[float | None, about("Two-sided, for the hypothesis that the coefficient is 0.")]
    interval: Annotated[list[float] | None, about("The ends of its 95% confidence interval.")]
    note: NotRequired[Annotated[str, about("Why it has no standard error.")]]
    truth: NotRequired[Annotated[Estimate, about("With a population: the estimate's limit as n grows.")]]
    coverage: NotRequired[Annotated[Estimate, about("With `replicates`: how often the interval holds `truth`.")]]


class FeatureImportance(TypedDict):
    """How much a fit relies on one feature."""

    name: Annotated[str, about("The feature.")]
    increase: Annotated[Estimate, about("The rise in risk when it takes its value from another case.")]


class PartialEffect(_Outcome):
    """One term of an additive model. It averages 0 over the training rows."""

    name: Annotated[str, about("The feature.")]
    x: Annotated[list[float] | list[str], about("Values across its training range, or its levels.")]
    effect: Annotated[list[float | None], about("What the term adds to the prediction, or to the log-odds, at each.")]
    std_error: Annotated[list[float | None] | None, about("The textbook standard error at each, if there is one.")]


class LeafRule(TypedDict):
    """One leaf of a tree."""

    conditions: Annotated[list[str], about("What a case must meet, all of it, to end here.")]
    rows: Annotated[int, about("The training rows that do.")]
    prediction: Annotated[float | str, about("Their mean response, or their most frequent class.")]
    probabilities: NotRequired[Annotated[dict[str, float], about("Their shares by class.")]]


class InferencePoint(Point):
    """What one fit says about the features."""

    coefficients: NotRequired[Annotated[list[Coefficient], about("For a fit that is linear in known terms.")]]
    collinear: NotRequired[Annotated[list[str], about("The coefficients that these rows cannot tell apart.")]]
    replicates: NotRequired[Annotated[int, about("The number of samples behind each `coverage`.")]]
    importance: NotRequired[Annotated[list[FeatureImportance], about("Permutation importance, in feature order.")]]
    importance_on: NotRequired[Annotated[ImportanceBasis, about("Where importance was judged.")]]
    partial_effects: NotRequired[Annotated[list[PartialEffect], about("For `gam`.")]]
    rules: NotRequired[Annotated[list[LeafRule], about("For `tree`: its leaves, from left to right.")]]


class InferenceResult(InferencePoint):
    """The result of `inference`."""

    analysis: Annotated[Literal["inference"], ANALYSIS]
    sweep: NotRequired[Swept[InferencePoint]]
