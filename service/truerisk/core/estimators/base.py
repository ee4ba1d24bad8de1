"""What an estimator is: a definition that fits a batch of samples, once for a whole sweep where it can."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from truerisk.core.definition import Definition, Flag, text
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal, listing
from truerisk.core.estimators.inputs import Inputs, names_used
from truerisk.core.layout import Layout, Task
from truerisk.core.populations.base import BasePopulation
from truerisk.core.randomness import Stream, generators
from truerisk.core.table import Array

Direction = Literal["more flexible", "less flexible"]


def parameter(default: Any, description: str, *, larger: Direction | None = None) -> Any:
    """A numeric field that can be swept. `larger` says what raising it does, if it moves flexibility at all."""
    effect = f" Larger is {larger}." if larger else ""
    return Field(default, description=description + effect, json_schema_extra={"x-larger-is": larger or "neither"})


def kind_field() -> Any:
    return Field(description="The kind of estimator.")


def standardize_field(default: bool) -> Any:
    return Field(default, description="Centre each input and divide it by its training rows' sd (divisor n).")


@dataclass(frozen=True)
class Traits:
    """A method's row in the table of methods."""

    title: str
    parametric: bool
    flexibility: Literal["none", "low", "low-medium", "medium", "high", "very high"]
    interpretability: Literal["very low", "low", "medium", "medium-high", "high"]


@dataclass(frozen=True)
class Shape:
    """What is known of the training samples before any is drawn. `holder` names them in a message."""

    n: int
    inputs: Inputs
    population: BasePopulation | None = None
    holder: str = "the sample"
    # The rows' features `[row, feature]`, where the request gives them.
    given: Array | None = None

    @property
    def layout(self) -> Layout:
        return self.inputs.layout


@dataclass(frozen=True)
class Cost:
    """Rough needs of one replicate: seconds to fit, seconds to predict one point, and floats held by the fit."""

    fit: float
    predict: float
    cells: float = 0
    # What each value of a one-fit sweep adds to those.
    value_fit: float = 0
    value_cells: float = 0
    value_predict: float = 0
    # Seconds of a call of `fit`, however many replicates share it.
    call: float = 2e-4


@dataclass(frozen=True, eq=False)
class Batch:
    """Samples of one size: columns `x` `[replicate, row, column]` and responses `y` `[replicate, row, output]`."""

    x: Array
    y: Array
    inputs: Inputs
    population: BasePopulation | None
    seed: int
    replicates: Sequence[int]

    @property
    def task(self) -> Task:
        return self.inputs.layout.task

    def seeds(self) -> list[int]:
        """A seed for each replicate's own randomness."""
        return [int(rng.integers(2**31)) for rng in generators(self.seed, Stream.ESTIMATOR, self.replicates)]


@dataclass(frozen=True)
class Incident:
    """Something that happened in a fit and that the result must mention, such as a solver that did not converge."""

    message: str
    # Whether it leaves the fit's risks without an honest error bar.
    voids_error: bool = False


class Fit(ABC):
    """The fits of a batch, at every value of a sweep."""

    # Floats in one answer of `predict`. The default stays in cache; a fit with a high cost for each call raises it.
    chunk_cells = 1 << 16

    @abstractmethod
    def predict(self, x: Array) -> Array:
        """`[replicate, point, sweep value, output]` at `x` `[replicate or 1, point, column]`.

        For classes the outputs are probabilities, in the order of the layout's classes.
        """

    def fitted(self, x: Array, rows: slice) -> Array:
        """The same at some of the training rows, whose columns are `x`."""
        return self.predict(x)

    def leave_one_out(self, x: Array, rows: slice) -> Array:
        """The same with each row left out of its own fit; NaN where only a refit can tell."""
        raise NotImplementedError

    def incidents(self) -> dict[Incident, Any]:
        """Where each incident happened, as a mask that broadcasts to `[replicate, sweep value]`."""
        return {}


class BaseEstimator(Definition):
    """A learning method with its parameters."""

    traits: ClassVar[Traits]
    tasks: ClassVar[tuple[Task, ...]] = (Task.REGRESSION, Task.CLASSIFICATION)
    supervised: ClassVar[bool] = True
    # False where the outputs for classes are only votes, which Brier and log loss cannot judge.
    probabilistic: ClassVar[bool] = True
    # The parameters whose whole sweep one call of `fit` serves. A sweep over any other refits for each value.
    one_fit: ClassVar[frozenset[str]] = frozenset()

    kind: str

    @abstractmethod
    def fit(self, batch: Batch, variants: Sequence[Self]) -> Fit:
        """Fit every replicate. `variants` are this estimator at each value of a `one_fit` sweep, or just itself."""

    def check(self, shape: Shape) -> None:
        """Refuse a problem that this estimator cannot fit, with a pointer relative to the estimator."""

    def cost(self, shape: Shape) -> Cost:
        n, width = shape.n, shape.inputs.width
        return Cost(fit=1e-5 + 5e-9 * n * width, predict=1e-9 * width)

    def least_widening(self, shape: Shape) -> float:
        """A factor on the error of a mean risk, where rare samples give wild fits that the replicates may all miss.

        It applies where the features are continuous and redrawn, and the response is noisy.
        """
        return 1

    def fit_degree(self, shape: Shape) -> Degree:
        """The degree of a fit as a function of the features."""
        return shape.inputs.degree().opaque()

    @property
    def leaves_one_out(self) -> bool:
        """Whether the fit has `leave_one_out`."""
        return False

    def uses(self, names: set[str]) -> set[str]:
        """Which of a sample's features the estimator needs."""
        return names

    @classmethod
    def sweepable(cls) -> dict[str, Direction | None]:
        """The numeric parameters, each with what a larger value does."""
        extras: Any = {name: field.json_schema_extra for name, field in cls.model_fields.items()}
        marked = {name: extra["x-larger-is"] for name, extra in extras.items() if extra}
        return {name: None if larger == "neither" else larger for name, larger in marked.items()}

    def read_sweep(self, name: str, values: list[float]) -> list[float]:
        """A sweep's values as `with_value` should get them, where the others decide what one of them means."""
        return values

    def with_value(self, name: str, value: float) -> Self:
        """This estimator at one value of a sweep over a name that `check_sweep` accepts."""
        return self.revised(**{name: value})

    def check_sweep(self, name: str) -> None:
        if name not in self.sweepable():
            choices = listing([*self.sweepable(), "n", "population.NAME"])
            raise Refusal("", f"{self.kind} has no numeric parameter {listing([name])}; a sweep can be over {choices}")

    def fits_once(self, name: str) -> bool:
        return name in self.one_fit


class Estimator(BaseEstimator):
    """An estimator that learns from numeric columns, with categories one-hot encoded."""

    features: (
        Annotated[list[Annotated[str, *text(min_length=1, max_length=1000)]], Field(min_length=1, max_length=2000)]
        | None
    ) = Field(None, description='The inputs, as names or formulas: `["x", "x^2", "x*z"]`. By default, every feature.')
    standardize: Flag = standardize_field(False)

    @property
    def through_origin(self) -> bool:
        return False

    def uses(self, names: set[str]) -> set[str]:
        return names if self.features is None else names_used(self.features, names)
