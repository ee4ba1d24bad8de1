"""What all methods made of trees share: a tree's parameters, and data in a form that scikit-learn splits well."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainValidator, WithJsonSchema

from truerisk.core.definition import NonNegative, integer
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Shape, parameter
from truerisk.core.estimators.replicates import ReplicateEstimator, Rows
from truerisk.core.layout import Task
from truerisk.core.table import Array

Singles = NDArray[np.float32]
# Floats that one replicate's trees may hold.
MOST_CELLS = 150_000_000
_LARGEST_SINGLE = 3e38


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


class Narrowing:
    """A rising map of each column to float32, which scikit-learn's trees need, that keeps distinct values distinct.

    It scales by a power of two, after a shift if the column lies far from 0, so midpoints stay midpoints. Values
    that would still merge are moved one float apart, and other points are placed between them by interpolation.
    """

    def __init__(self, x: Array) -> None:
        ordered = np.array(x.T, order="C")
        ordered.sort()
        low, high = ordered[:, 0], ordered[:, -1]
        self.shift = np.where(np.minimum(abs(low), abs(high)) > 16 * (high - low), low, 0)
        # scikit-learn never splits values within 1e-7 of each other, so the largest is put near 2^100.
        largest = np.maximum(abs(low - self.shift), abs(high - self.shift))
        self.scale = np.ldexp(1.0, np.minimum(100 - np.frexp(largest)[1], 1000))
        self.crowded: dict[int, tuple[Array, Array]] = {}
        singles = self(ordered.T).T
        merged = (np.diff(singles) < 1e-6) & (ordered[:, 1:] > ordered[:, :-1])
        crowded = {}
        for column in np.flatnonzero(merged.any(1)).tolist():
            first = np.append(True, ordered[column, 1:] > ordered[column, :-1])
            distinct = ordered[column, first]
            places = _spread(singles[column, first])
            moved = places != singles[column, first]
            moves = np.where(moved, places - (distinct - self.shift[column]) * self.scale[column], 0)
            near = np.convolve(moved, [1, 1, 1])[1:-1] > 0
            crowded[column] = distinct[near], moves[near]
        self.crowded = crowded

    def __call__(self, x: Array) -> Singles:
        scaled = x - self.shift
        scaled *= self.scale
        for column, (values, moves) in self.crowded.items():
            scaled[:, column] += np.interp(x[:, column], values, moves)
        return np.clip(scaled, -_LARGEST_SINGLE, _LARGEST_SINGLE, out=scaled).astype(np.float32)


def _spread(singles: Singles) -> Singles:
    """Sorted floats, raised as little as makes them distinct, and kept off 0, where floats are too dense."""
    one, steps = np.float32(16).view(np.int32), np.arange(len(singles))
    ranks = np.maximum(abs(singles), 16).view(np.int32).astype(np.int64) - one
    ranks = np.maximum.accumulate(np.where(singles < 0, -1 - ranks, ranks) - steps) + steps
    return np.copysign(
        (np.where(ranks < 0, -1 - ranks, ranks) + one).astype(np.int32).view(np.float32), ranks, dtype="f"
    )


class Grower:
    """Grows trees on one sample. A numeric `target` is the response less `level`, over `unit`.

    scikit-learn stops at an impurity below 2e-16, and finds impurities by subtracting squares, so a response in
    tiny units or far from 0 would not be split as it should.
    """

    def __init__(self, rows: Rows, estimator: "TreeEstimator", *, classify: bool, **settings: Any) -> None:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        self.narrowing = Narrowing(rows.x)
        self.x = self.narrowing(rows.x)
        self._columns = np.asfortranarray(self.x)  # Splitting reads one column at a time.
        self.target, self.level, self.unit = rows.target, 0.0, 1.0
        if rows.task is Task.REGRESSION:
            self.level = float(np.partition(rows.target, len(rows.x) // 2)[len(rows.x) // 2])
            self.unit = math.ldexp(1, math.frexp(abs(rows.target - self.level).max())[1] - 1)
            self.target = (rows.target - self.level) / self.unit
        self._model = (DecisionTreeClassifier if classify else DecisionTreeRegressor)(
            min_samples_leaf=estimator.min_samples_leaf,
            min_samples_split=estimator.min_samples_split,
            max_leaf_nodes=estimator.max_leaf_nodes,
            max_features=estimator.columns_tried(rows.task, rows.x.shape[1]),
            min_impurity_decrease=estimator.min_impurity_decrease / self.unit / self.unit,
            ccp_alpha=estimator.ccp_alpha / self.unit / self.unit,
            random_state=rows.random_state,
            **settings,
        )

    def grow(self, target: NDArray[Any], weights: Array | None = None) -> Any:
        """A `sklearn.tree._tree.Tree`. Call it within `unchecked`."""
        return self._model.fit(self._columns, target, sample_weight=weights, check_input=False).tree_


class TreeEstimator(ReplicateEstimator):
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

    def nodes(self, n: float) -> float:
        """The most nodes in a tree on n distinct rows."""
        return 2 * min(n / self.min_samples_leaf, 2.0 ** min(self.max_depth or 60, 60), self.max_leaf_nodes or n)

    def tree_seconds(self, shape: Shape, n: float) -> tuple[float, float]:
        """Rough time to grow one tree on n distinct rows, and to pass one point down it."""
        levels = min(self.max_depth or math.inf, 1.4 * math.log2(self.nodes(n) + 2))
        tried = self.columns_tried(shape.layout.task, shape.inputs.width)
        overhead = 1e-4 if shape.layout.task is Task.REGRESSION else 2e-4
        return overhead + n * levels * (1.5e-8 + tried * (2e-8 + 2.5e-9 * math.log2(n + 2))), 5e-9 + 4e-9 * levels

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

    def grower(self, rows: Rows, depth: int | None) -> Grower:
        classify = rows.task is Task.CLASSIFICATION
        criterion = self.criterion or ("gini" if classify else "squared_error")
        return Grower(rows, self, classify=classify, max_depth=depth, criterion=criterion)
