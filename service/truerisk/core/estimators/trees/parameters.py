"""What all methods made of trees share: a tree's parameters, and what it costs."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, WithJsonSchema

from truerisk.core.definition import NonNegative, integer
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Batch, Cost, Estimator, Shape, parameter
from truerisk.core.estimators.trees.columns import Columns
from truerisk.core.estimators.trees.cuts import Search
from truerisk.core.estimators.trees.gains import Entropy, Gains, Squares
from truerisk.core.estimators.trees.growth import Grower
from truerisk.core.layout import Task

# Floats that one replicate's trees may hold.
MOST_CELLS = 150_000_000


def _portion(*words: str) -> tuple[Any, ...]:
    """Annotations of a count or a share. As in scikit-learn, 1 is a count and 1.0 is the whole.

    The whole is kept as "all", since many JSON writers would turn a stored 1.0 into 1.
    """

    def validate(value: Any) -> int | float | str:
        if value in words or (type(value) is float and 0 < value <= 1):
            return "all" if value == 1 else value
        if type(value) in (int, float) and 1 <= value < 2**31 and value == int(value):
            return int(value)
        raise ValueError(", ".join(["give a count from 1", *map(repr, words), "or a share above 0 and up to 1.0"]))

    options = [{"type": "number", "exclusiveMinimum": 0}, {"type": "string", "enum": list(words)}]
    return PlainValidator(validate), WithJsonSchema({"anyOf": options})


RowPortion = Annotated[int | float | str, *_portion("all")]
ColumnPortion = Annotated[int | float | str, *_portion("all", "sqrt", "log2")]
Size = Annotated[int, *integer(ge=1, le=2**30)]
Fork = Annotated[int, *integer(ge=2, le=2**30)]
Criterion = Literal["squared_error", "gini", "entropy", "log_loss"]


def count_of(portion: float | str, total: int) -> int:
    if isinstance(portion, str):
        return max(1, int({"all": total, "sqrt": math.sqrt(total), "log2": math.log2(total)}[portion]))
    return portion if isinstance(portion, int) else max(1, int(portion * total))


def depth_field(default: int | None) -> Any:
    return parameter(default, "The most splits from root to leaf; null sets no limit.", larger="more flexible")


def criterion_field() -> Any:
    return Field(None, description="What a split lowers. By default `squared_error`, or `gini` for classes.")


class TreeEstimator(Estimator):
    """An estimator made of trees that split one column at a time, midway between two training values."""

    max_depth: Size | None = depth_field(None)
    min_samples_leaf: Size = parameter(1, "The fewest rows in a leaf.", larger="less flexible")
    min_samples_split: Fork = parameter(2, "The fewest rows in a node that is split.", larger="less flexible")
    max_leaf_nodes: Fork | None = parameter(
        None, "The most leaves; the best splits come first.", larger="more flexible"
    )
    min_impurity_decrease: NonNegative = parameter(
        0.0, "The least by which a split must lower the tree's mean impurity.", larger="less flexible"
    )
    ccp_alpha: NonNegative = parameter(0.0, "The price of a leaf in cost-complexity pruning.", larger="less flexible")
    max_features: ColumnPortion | None = parameter(
        None,
        "The columns drawn for a split: a count, a share (1.0 is all, 1 is one), `all`, `sqrt` or `log2`. By default "
        "all; in a random forest a third, or `sqrt` for classes.",
        larger="more flexible",
    )

    def read_sweep(self, name: str, values: list[float]) -> list[float]:
        shares = name in ("max_features", "max_samples") and min(values) < 1
        return [float(value) for value in values] if shares else values

    def columns_tried(self, task: Task, width: int) -> int:
        return count_of(self.max_features or "all", width)

    @property
    def gains(self) -> type[Gains]:
        return Squares

    def grower(self, batch: Batch, depth: int | None) -> Grower:
        columns = Columns(batch.x)
        search = Search(columns, self.gains, self.columns_tried(batch.task, columns.width), self.min_samples_leaf)
        limits = self.min_samples_split, self.max_leaf_nodes, self.min_impurity_decrease, self.ccp_alpha
        return Grower(search, depth, *limits)

    def nodes(self, n: float) -> float:
        """The most nodes in a tree on n distinct rows."""
        return 2 * min(n / self.min_samples_leaf, 2.0 ** min(self.max_depth or 60, 60), self.max_leaf_nodes or n)

    def tree_cost(self, shape: Shape, n: float, outputs: int) -> Cost:
        """Of one tree on n distinct rows, whose response has so many outputs."""
        # A category's levels are split off one by one.
        chain = max((len(term.levels or ()) for term in shape.inputs.categories), default=0) / 3
        levels = min(self.max_depth or math.inf, 1.4 * math.log2(self.nodes(n) + 2) + chain)
        searched = self.columns_tried(shape.layout.task, shape.inputs.width) * (5e-9 + 1.5e-9 * outputs)
        fit, cells = n * levels * (3.5e-8 + 1e-8 * outputs + searched), self.nodes(n) * (6 + outputs)
        return Cost(fit, 2e-9 + 3e-9 * levels, cells, call=7e-5 + 9e-5 * min(self.max_depth or math.inf, 1.3 * levels))

    def check(self, shape: Shape) -> None:
        if (tried := self.columns_tried(shape.layout.task, width := shape.inputs.width)) > width:
            raise Refusal("/max_features", f"max_features is {tried}, but there are only {width} columns")
        if (cells := self.cost(shape).cells) > MOST_CELLS:
            cause = f"the trees could take {cells * 8e-9:.1f} GB, and the limit is {MOST_CELLS * 8e-9:.1f} GB"
            raise Refusal("", f"{cause}; set max_depth or min_samples_leaf, or grow fewer trees")


class ImpurityTrees(TreeEstimator):
    """Trees that are grown on the response itself."""

    criterion: Criterion | None = criterion_field()

    def check(self, shape: Shape) -> None:
        super().check(shape)
        numeric = shape.layout.task is Task.REGRESSION
        if self.criterion is not None and numeric != (self.criterion == "squared_error"):
            advice = "a number, so use 'squared_error'" if numeric else "a class, so use 'gini' or 'entropy'"
            raise Refusal("/criterion", f"the response is {advice}")

    @property
    def gains(self) -> type[Gains]:
        return Entropy if self.criterion in ("entropy", "log_loss") else Squares
