"""Classes whose probabilities, or logits, are formulas."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from scipy.special import softmax

from truerisk.core.definition import Label
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal, under
from truerisk.core.formula import Formula
from truerisk.core.layout import Layout, Truth
from truerisk.core.populations.declared import DeclaredPopulation
from truerisk.core.probabilities import MOST_CLASSES, class_probabilities, evaluate_classes
from truerisk.core.table import Array

ClassFormulas = Annotated[dict[Label, Formula], Field(min_length=2, max_length=MOST_CLASSES)]


class ClassificationPopulation(DeclaredPopulation):
    """P(Y = class | X), given for every class."""

    kind: Literal["classification"] = Field(description="The kind of population.")
    probabilities: ClassFormulas | None = Field(None, description="Each class's probability. They sum to 1.")
    logits: ClassFormulas | None = Field(None, description="Each class's log probability, up to a common term.")

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.probabilities is None) == (self.logits is None):
            raise Refusal("/probabilities", "give either probabilities or logits, with a formula for every class")
        return self

    @cached_property
    def layout(self) -> Layout:
        return self.build_layout(tuple(sorted(self.probabilities or self.logits or {})))

    @property
    def formulas(self) -> list[str | float]:
        given = self.probabilities or self.logits or {}
        return [given[label] for label in sorted(given)]

    @property
    def class_order(self) -> list[int]:
        formulas = [str(formula) for formula in self.formulas]
        return sorted(range(len(formulas)), key=formulas.__getitem__)

    def truth(self, x: Array) -> Truth:
        layout = self.layout
        if self.logits is not None:
            with under("/logits"):
                return Truth(softmax(evaluate_classes(self.logits, layout, x, self.parameters), axis=-1))
        with under("/probabilities"):
            return Truth(class_probabilities(self.probabilities or {}, layout, x, self.parameters))

    @cached_property
    def mean_degree(self) -> Degree:
        degree = self.degree_of(self.formulas)
        # A quadratic would be integrated at points outside the support, where probabilities need not be valid.
        return degree.opaque() if self.logits or len(degree.each) > 1 else degree
