"""The ways in which a request names a sample."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, Tag

from truerisk.core.definition import Count, Definition, by_shape, number, text
from truerisk.core.errors import under
from truerisk.core.layout import Task
from truerisk.core.populations.threshold import Threshold
from truerisk.core.rows import Row, columns_of
from truerisk.core.table import Table

ColumnName = Annotated[str, *text(max_length=1000)]


class DrawnSample(Definition):
    """Rows drawn from the population."""

    n: Count = Field(description="How many rows to draw.")


class GivenSample(Definition):
    """Rows that the client supplies. One that lacks a value which the run needs is left out and counted."""

    target: ColumnName | None = Field(None, description="The column of the response. In `rows` it defaults to `y`.")
    features: Annotated[list[ColumnName], Field(min_length=1)] | None = Field(
        None,
        description="The columns to predict from; a row needs a value in each. By default the others, less row labels.",
    )
    task: Task | None = Field(None, description="By default, a text response means classification.")
    threshold: Threshold | None = Field(None, description="Turns a numeric response into two classes.")

    @abstractmethod
    def table(self, tables: Mapping[str, Table]) -> Table: ...


class RowsSample(GivenSample):
    """Rows written into the request. Their features are taken in the order of their names."""

    rows: list[Row] = Field(min_length=1, description="Each has the features, and the response under `y`.")

    def table(self, tables: Mapping[str, Table]) -> Table:
        with under("/rows"):
            return Table(tuple(columns_of(self.rows).values()))


class DatasetSample(GivenSample):
    """The rows of an uploaded file."""

    dataset: Annotated[str, *text(min_length=1, max_length=100)] = Field(description="The `id` from `/v1/datasets`.")

    def table(self, tables: Mapping[str, Table]) -> Table:
        return tables[self.dataset]


class HeldOutFraction(Definition):
    """A share of the sample, chosen by the seed and stratified for classes, that the fit never sees."""

    fraction: Annotated[float, *number(gt=0, lt=1)] = Field(description="The share of the rows to hold out.")


def _shape(*keys: str) -> Any:
    def choose(value: Any) -> str | None:
        return next((f"<{key}>" for key in keys if isinstance(value, dict) and key in value), None)

    return by_shape(choose, "an object with one of the keys " + ", ".join(keys))


_Samples = (
    Annotated[DrawnSample, Tag("<n>")]
    | Annotated[RowsSample, Tag("<rows>")]
    | Annotated[DatasetSample, Tag("<dataset>")]
)
AnySample = Annotated[_Samples, _shape("rows", "dataset", "n")]
AnyTest = Annotated[
    _Samples | Annotated[HeldOutFraction, Tag("<fraction>")], _shape("rows", "dataset", "n", "fraction")
]
