"""A population given as a finite table of outcomes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal, under
from truerisk.core.layout import RESPONSE, Layout, Sample, Task, Truth, Variable
from truerisk.core.populations.base import BasePopulation, Rule, pick
from truerisk.core.probabilities import normalised
from truerisk.core.rows import Row, as_response, complete_columns
from truerisk.core.table import Array


@dataclass(frozen=True, eq=False)
class _Outcomes:
    """The rows with positive probability, grouped by their distinct feature values, the cells."""

    layout: Layout
    cells: Rule
    cell_of: NDArray[np.intp]
    y: Array
    probabilities: Array


def _keys(x: Array) -> NDArray[np.void]:
    """Each point as one value that can be sorted and searched. Adding 0 turns -0 into 0."""
    return np.ascontiguousarray(x + 0.0).view(f"V{8 * x.shape[-1]}")[..., 0]


def _sums(cell_of: NDArray[np.intp], terms: Array) -> Array:
    return np.bincount(cell_of, terms).astype(float)


class TablePopulation(BasePopulation):
    """Every outcome with its probability. Features are in the order of their names."""

    kind: Literal["table"] = Field(description="The kind of population.")
    rows: list[Row] = Field(min_length=1, description="Each has the features, `y`, and a `probability`.")
    task: Task | None = Field(None, description="By default, a text `y` means classification.")

    @cached_property
    def _outcomes(self) -> _Outcomes:
        with under("/rows"):
            columns = complete_columns(self.rows)
            for name in (RESPONSE, "probability"):
                if name not in columns:
                    raise Refusal("/0", f"each row needs {name!r}")
            response, chances = columns.pop(RESPONSE), columns.pop("probability")
            if not columns:
                raise Refusal("/0", "each row needs at least one feature beside y and probability")
            if chances.levels or chances.values.min() < 0:
                raise Refusal(f"/{chances.values.argmin()}/probability", "a probability is a number from 0 to 1")
            probabilities = normalised(chances.values.tolist())
        with under("/task"):
            response = as_response(response, self.task)
        layout = Layout(tuple(Variable(name, column.levels) for name, column in columns.items()), response.levels)
        possible = np.flatnonzero(probabilities)
        x = np.column_stack([column.values for column in columns.values()])[possible]
        _, first, cell_of = np.unique(_keys(x), return_index=True, return_inverse=True)
        order = np.argsort(cell_of, kind="stable")
        cell_of, possible = cell_of[order], possible[order]
        cells = Rule(x[first], _sums(cell_of, probabilities[possible]))
        y = layout.encode_response(response.values[possible])
        return _Outcomes(layout, cells, cell_of, y, probabilities[possible])

    @property
    def layout(self) -> Layout:
        return self._outcomes.layout

    @property
    def dimension(self) -> int:
        return 1

    @cached_property
    def _truths(self) -> Truth:
        outcomes = self._outcomes
        given_cell = outcomes.probabilities / outcomes.cells.weights[outcomes.cell_of]
        mean = np.column_stack([_sums(outcomes.cell_of, given_cell * output) for output in outcomes.y.T])
        spread = (outcomes.y[:, 0] - mean[outcomes.cell_of, 0]) ** 2
        return Truth(mean, None if self.layout.classes else _sums(outcomes.cell_of, given_cell * spread))

    def _find(self, x: Array) -> tuple[Any, Any]:
        """The cell of each point, and whether the point really is that cell."""
        known, asked = _keys(self._outcomes.cells.x), _keys(x)
        index = np.minimum(np.searchsorted(known, asked), len(known) - 1)
        return index, known[index] == asked

    def _cells(self, x: Array) -> Any:
        index, found = self._find(x)
        if not found.all():
            raise Refusal("/rows", f"the table has no row at {self.layout.where(x, ~found)}, so no truth there")
        return index

    def locate(self, u: Array) -> Array:
        cells = self._outcomes.cells
        return cells.x[pick(cells.weights, u[..., 0])]  # type: ignore[index]

    def truth(self, x: Array) -> Truth:
        index, truths = self._cells(x), self._truths
        return Truth(truths.mean[index], None if truths.variance is None else truths.variance[index])

    def respond(self, x: Array, u: Array) -> Array:
        outcomes, cell = self._outcomes, self._cells(x)
        weights = outcomes.cells.weights
        row = pick(outcomes.probabilities, (weights.cumsum() - weights)[cell] + u * weights[cell])
        first, after = (np.searchsorted(outcomes.cell_of, cell, side) for side in ("left", "right"))
        return outcomes.y[np.clip(row, first, after - 1)]

    def axis(self, position: int, points: int) -> Array:
        return np.unique(self._outcomes.cells.x[:, position])

    def exact_rule(self, integrand: Degree, most: int) -> Rule:
        return self._outcomes.cells

    def log_probability(self, sample: Sample) -> float:
        """The log probability of drawing the first replicate's rows in their order."""
        outcomes = self._outcomes
        chances: dict[bytes, float] = {}
        keys = _keys(np.hstack([outcomes.cells.x[outcomes.cell_of], outcomes.y]))
        for key, chance in zip(keys.tolist(), outcomes.probabilities, strict=True):
            chances[key] = chances.get(key, 0) + chance
        drawn, counts = np.unique(_keys(np.hstack([sample.x[0], sample.y[0]])), return_counts=True)
        with np.errstate(divide="ignore"):
            return float(counts @ np.log([chances.get(key, 0) for key in drawn.tolist()]))

    def unseen(self, sample: Sample) -> NDArray[np.bool_]:
        """Which points of the exact rule are absent from the first replicate."""
        index, found = self._find(sample.x[0])
        return np.bincount(index[found], minlength=len(self._outcomes.cells.weights)) == 0
