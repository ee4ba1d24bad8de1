"""A request for rows drawn from a population."""

from typing import Annotated, Any

from pydantic import Field

from truerisk.core.definition import Count, Definition, Integer, OrName
from truerisk.core.errors import Refusal, under
from truerisk.core.limits import WorkLimits
from truerisk.core.populations import Population


class SampleRequest(Definition):
    """The rows that a `risk` run with the same population, `n` and seed trains on."""

    population: Annotated[Population, OrName()] = Field(description="A definition, or a stored or built-in name.")
    n: Count = Field(description="How many rows to draw.")
    seed: Integer = Field(0, description="Chooses the sample. A larger `n` extends it.")

    def check(self, limits: WorkLimits) -> None:
        with under("/population"):
            self.population.check(limits)
        if (cells := self.n * (self.population.width + 1)) > limits.max_sample_cells:
            raise Refusal("/n", f"the rows would hold {cells:,} values, and the limit is {limits.max_sample_cells:,}")

    def rows(self) -> list[dict[str, float | str]]:
        layout = self.population.layout
        with under("/population"):
            sample = self.population.draw(self.n, self.seed, [0])
        columns: list[Any] = [
            values if feature.levels is None else map(feature.show, values)
            for feature, values in zip(layout.features, sample.x[0].T.tolist(), strict=True)
        ]
        names = [*layout.positions, layout.response]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, layout.show(sample.y[0]), strict=True)]
