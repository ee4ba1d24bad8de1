"""Predictors that ignore the sample: a formula, and the population's own truth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from truerisk.core.definition import Label, Number
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal, listing, pointer_to, under
from truerisk.core.estimators.base import BaseEstimator, Batch, Cost, Fit, Shape, Traits, kind_field
from truerisk.core.formula import Formula, check_parameters, evaluate, expression
from truerisk.core.layout import Layout
from truerisk.core.probabilities import MOST_CLASSES, class_probabilities
from truerisk.core.table import Array


@dataclass(frozen=True, eq=False)
class FixedFit(Fit):
    """One function from raw features to outputs for each sweep value, the same for every replicate."""

    functions: Sequence[Callable[[Array], Array]]
    replicates: int

    def predict(self, x: Array) -> Array:
        predictions = np.stack([function(x) for function in self.functions], axis=2)
        return np.broadcast_to(predictions, (self.replicates, *predictions.shape[1:]))


class FormulaEstimator(BaseEstimator):
    """A predictor that you write down. Nothing is learned."""

    traits = Traits("Fixed formula", parametric=True, flexibility="none", interpretability="high")

    kind: Literal["formula"] = kind_field()
    formula: Formula | None = Field(None, description="The prediction of a numeric response.")
    probabilities: Annotated[dict[Label, Formula], Field(min_length=1, max_length=MOST_CLASSES)] | None = Field(
        None, description="For classes: each class's predicted probability. They sum to 1; a class left out gets 0."
    )
    parameters: dict[Label, Number] = Field({}, description="Named numbers for the formulas. Each can be swept.")

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.formula is None) == (self.probabilities is None):
            raise Refusal("/formula", "give either formula (for a numeric response) or probabilities (for classes)")
        return self

    @property
    def _formulas(self) -> list[str | float]:
        return [self.formula] if self.formula is not None else list((self.probabilities or {}).values())

    def uses(self, names: set[str]) -> set[str]:
        return {name for formula in self._formulas for name in expression(formula).names if name in names}

    def check_sweep(self, name: str) -> None:
        if not self.uses({name}):
            raise Refusal("", f"the estimator's formula does not use {listing([name])}, so it cannot be swept")

    def with_value(self, name: str, value: float) -> Self:
        return self.revised(parameters=self.parameters | {name: value})

    def fits_once(self, name: str) -> bool:
        return True

    def check(self, shape: Shape) -> None:
        layout = shape.layout
        check_parameters(self.parameters, layout)
        if layout.classes is None and self.formula is None:
            raise Refusal("/probabilities", "the response is a number, so give formula in place of probabilities")
        if layout.classes is not None and self.probabilities is None:
            raise Refusal("/formula", f"the response is a class, so give probabilities for {listing(layout.classes)}")
        for label in self.probabilities or {}:
            if label not in (layout.classes or ()):
                raise Refusal(pointer_to("probabilities", label), f"the classes are {listing(layout.classes or ())}")
        for x in (shape.given, shape.population.checkpoints if shape.population else None):
            if x is not None:
                self._outputs(layout, x[:1000])

    def cost(self, shape: Shape) -> Cost:
        return Cost(fit=0, predict=5e-9 * sum(len(expression(formula).steps) for formula in self._formulas))

    def fit_degree(self, shape: Shape) -> Degree:
        degree = reduce(
            Degree.__or__, (expression(each).degree(shape.layout, self.parameters) for each in self._formulas)
        )
        return degree if self.probabilities is None or len(degree.each) <= 1 else degree.opaque()

    def _outputs(self, layout: Layout, x: Array) -> Array:
        if self.formula is not None:
            with under("/formula"):
                return evaluate(self.formula, layout, x, self.parameters, infinite=True)[..., None]
        with under("/probabilities"):
            return class_probabilities(self.probabilities or {}, layout, x, self.parameters)

    def fit(self, batch: Batch, variants: Sequence[Self]) -> Fit:
        return FixedFit([partial(variant._outputs, batch.inputs.layout) for variant in variants], len(batch.x))


class Bayes(BaseEstimator):
    """The best possible predictor: the population's true mean, or its class probabilities."""

    traits = Traits("Bayes predictor", parametric=False, flexibility="none", interpretability="high")

    kind: Literal["bayes"] = kind_field()

    def check(self, shape: Shape) -> None:
        if shape.population is None:
            raise Refusal("/kind", "the Bayes predictor is the population's truth, so the run needs a population")
        if shape.given is not None:
            try:
                shape.population.truth(shape.given)
            except Refusal as refusal:
                raise Refusal("/kind", f"it cannot predict the sample's rows: {refusal.faults[0].detail}") from None

    def fit_degree(self, shape: Shape) -> Degree:
        assert shape.population is not None
        return shape.population.mean_degree

    def fit(self, batch: Batch, variants: Sequence[Self]) -> Fit:
        population = batch.population
        assert population is not None
        return FixedFit([lambda x: population.truth(x).mean], len(batch.x))
