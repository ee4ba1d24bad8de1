"""The cubic smoothing spline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np

from truerisk.core.definition import number
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Cost, Incident, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.cubic import Smoother
from truerisk.core.estimators.replicates import Model, ReplicateEstimator, Rows
from truerisk.core.table import Array

MOST_ROWS = 1_000_000
FEW_KNOTS = Incident("There are fewer distinct x than df, so the spline passes through the mean response at each.")


@dataclass(eq=False)
class SplineModel(Model):
    splines: Callable[[Array], Array]
    level: Array

    def predict(self, x: Array) -> Array:
        return self.splines(x[:, 0]) + self.level


class SmoothingSpline(ReplicateEstimator):
    """Minimises Σ(y − f(x))² + λ·∫f″², with λ set so that the smoother's trace is df. It takes one numeric input."""

    traits = Traits("Smoothing spline", parametric=False, flexibility="high", interpretability="medium")
    one_fit = frozenset({"df"})

    kind: Literal["smoothing_spline"] = kind_field()
    df: Annotated[float, *number(ge=2)] = parameter(
        5.0, "Degrees of freedom, from 2 (a line) to the number of distinct x (interpolates).", larger="more flexible"
    )

    def check(self, shape: Shape) -> None:
        if shape.inputs.width != 1 or shape.inputs.categories:
            advice = "name it in features, or use gam or thin_plate_spline"
            raise Refusal("/features", f"a smoothing spline needs exactly one numeric feature; {advice}")
        if shape.n > MOST_ROWS:
            raise Refusal("", f"a smoothing spline takes at most {MOST_ROWS:,} rows, and there are {shape.n:,}")
        distinct = shape.n if shape.given is None else min(shape.n, len(np.unique(shape.inputs.encode(shape.given))))
        if self.df > distinct:
            raise Refusal("/df", f"df is {self.df:g}, but {shape.holder} has no more than {distinct} distinct x")

    def cost(self, shape: Shape) -> Cost:
        n, outputs = shape.n, shape.layout.outputs
        return Cost(5e-4 + 2e-6 * n, 6e-8, 0, n * (6e-7 if n < 500 else 2.5e-6), 4 * n * outputs)

    def fit_degree(self, shape: Shape) -> Degree:
        return shape.inputs.degree() if self.df == 2 else super().fit_degree(shape)

    def fit_rows(self, rows: Rows, variants: Sequence[Self]) -> SplineModel:
        dfs, level = np.array([variant.df for variant in variants]), rows.y.mean(0)
        knots, group, counts = np.unique(rows.x[:, 0], return_inverse=True, return_counts=True)
        incidents = {FEW_KNOTS: dfs > len(knots)}
        if len(knots) == 1:
            return SplineModel(lambda x: np.zeros((len(x), 1, 1)), level, incidents=incidents)
        means = np.column_stack([np.bincount(group, each) / counts for each in (rows.y - level).T])
        smoother = Smoother(knots, counts.astype(float), means)
        return SplineModel(smoother.splines(smoother.log_penalties(dfs)), level, incidents=incidents)
