"""The parts of a result that every analysis shares."""

from collections.abc import Container
from typing import Annotated, Generic, NotRequired, TypeVar

from typing_extensions import TypedDict

from truerisk.core.definition import about
from truerisk.core.estimate import Metrics

# A sweep's best value, and a comparison's ranking, go by the first of these that there is.
RANKING_METRICS = ("cv_risk", "population_risk", "test_risk", "bayes_error")


def ranking_metric(*metrics: Container[str]) -> str | None:
    """The first that all of these have."""
    return next((name for name in RANKING_METRICS if all(name in each for each in metrics)), None)


class SampleSize(TypedDict):
    """The size of a sample."""

    n: Annotated[int, about("The rows used.")]
    dropped: Annotated[int, about("The rows left out because they lack a value that the run needs.")]


class Point(TypedDict):
    """A result without its sweep, which is also what each point of a sweep holds."""

    value: NotRequired[Annotated[float, about("In a sweep's points: the value of the swept parameter.")]]
    metrics: Metrics
    sample: NotRequired[Annotated[SampleSize, about("The training sample.")]]
    notes: Annotated[list[str], about("What needs saying about these numbers.")]


P = TypeVar("P", bound=Point)


class SweepResult(TypedDict, Generic[P]):
    """The result at each value of a parameter."""

    parameter: Annotated[str, about("What was swept.")]
    best: Annotated[float | None, about("The value with the lowest `best_by`, in a sweep over the estimator.")]
    best_by: Annotated[str | None, about("The metric that chose `best`.")]
    one_se: NotRequired[
        Annotated[float | None, about("The least flexible value whose `cv_risk` is within one error of the best's.")]
    ]
    points: Annotated[list[P], about("One for each value, in the order asked.")]


Swept = Annotated[SweepResult[P], about("With a sweep. The fields beside it repeat its best point, or else its last.")]
ANALYSIS = about("The analysis that gave this result.")
