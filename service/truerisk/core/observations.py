"""Given rows as arrays: which columns, which rows, and which levels and classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truerisk.core.errors import Refusal, listing, under
from truerisk.core.layout import RESPONSE, Layout, Sample, Task, Variable, by_columns
from truerisk.core.populations.threshold import FractionOfMedian, Threshold
from truerisk.core.rows import as_category, as_response, recoded
from truerisk.core.samples import GivenSample, RowsSample
from truerisk.core.table import Column, Table, digest_of


@dataclass(frozen=True, eq=False)
class Observations:
    """Usable rows, with their `numbers` in the source, from 0. `digest` identifies the rows and their response."""

    sample: Sample
    numbers: NDArray[np.intp]
    dropped: int
    digest: str

    def take(self, rows: NDArray[np.intp]) -> "Observations":
        return replace(self, sample=self.sample.take(rows), numbers=self.numbers[rows])


@dataclass(frozen=True, eq=False)
class Selection:
    """The complete rows of the columns that a run needs. `pointer` is where the request names them."""

    pointer: str
    features: list[Column]
    response: Column | None
    numbers: NDArray[np.intp]
    table: Table

    def encode(self, layout: Layout) -> Observations:
        x = by_columns(1, len(self.numbers), len(layout.features))
        with under(self.pointer):
            for position, (column, variable) in enumerate(zip(self.features, layout.features, strict=True)):
                x[0, :, position] = recoded(column, variable.levels)
            values = None if self.response is None else recoded(self.response, layout.classes)
        y = x[..., :0] if values is None else layout.encode_response(values[None])
        response = () if self.response is None else (self.response.name, self.response.values)
        digest = digest_of(self.table.digest, self.numbers, *response)
        return Observations(Sample(x, y), self.numbers, self.table.rows - len(self.numbers), digest)


@dataclass
class Reader:
    """Reads a training sample, then any test sample by the same columns and the same cutoff."""

    tables: Mapping[str, Table]
    needs_response: bool
    # The population's layout, if there is one.
    known: Layout | None
    notes: list[str] = field(default_factory=list)
    _cut: float | None = None
    _unused: tuple[str, ...] = ()

    def training(self, given: GivenSample, uses: Callable[[set[str]], set[str]]) -> Selection:
        self._given, known = given, self.known
        with under("/sample"):
            table = given.table(self.tables)
            target = self._target(given, table, RESPONSE if isinstance(given, RowsSample) else None)
            offered = self._offered(given, table, target)
            if known is not None:
                offered = _matched(given, table, offered, known)
        names = [column.name for column in offered]
        used = set(names) if known else uses(set(names))
        self._unused = tuple(name for name in names if name not in used)
        features = [column for column in offered if column.name in used]
        return self._select("/sample", table, features, offered if given.features else features, target)

    def test(self, given: GivenSample, training: Selection | None) -> Selection:
        """`training` is None where the sample is drawn."""
        if training is None:
            self._given = given
        names = [each.name for each in (training or self.known).features]  # type: ignore[union-attr]
        with under("/test"):
            for name in ("task", "threshold"):
                if getattr(given, name) not in (None, getattr(self._given, name)):
                    raise Refusal(f"/{name}", f"the test rows take the sample's {name}; set it there")
            table = given.table(self.tables)
            inherited = training.response.name if training and training.response else RESPONSE
            keyed = isinstance(given, RowsSample) and any(column.name == RESPONSE for column in table.columns)
            target = self._target(given, table, RESPONSE if keyed else inherited)
            offered = list(table.columns) if given.features is None else self._offered(given, table, target)
            features = [_find(offered, name, "/features" * bool(given.features)) for name in names]
        return self._select("/test", table, features, offered if given.features else features, target)

    def layout(self, training: Selection | None, test: Selection | None) -> Layout:
        """The population's; without one, the levels and classes are those in either sample."""
        if self.known is not None:
            return self.known
        assert training is not None
        others: Sequence[Column | None] = test.features if test else [None] * len(training.features)
        pairs = zip(training.features, others, strict=True)
        features = tuple(Variable(column.name, self._levels(column, other)) for column, other in pairs)
        response = training.response
        classes = self._levels(response, test.response if test else None) if response else None
        return Layout(features, classes, response.name if response else RESPONSE, self._unused)

    def _levels(self, column: Column, other: Column | None) -> tuple[str, ...] | None:
        if column.levels is None or other is None:
            return column.levels
        unseen = sorted(set(as_category(other).levels or ()) - set(column.levels))
        if not unseen:
            return column.levels
        self.notes.append(
            f"The test rows' {column.name!r} holds {listing(unseen, 5)}, which the training rows lack. An unseen "
            "level counts as an equal blend of the seen ones, and an unseen class is never predicted."
        )
        return tuple(sorted([*column.levels, *unseen]))

    def _target(self, given: GivenSample, table: Table, default: str | None) -> Column | None:
        if given.target is not None:
            return _find(table.columns, given.target, "/target")
        found = next((column for column in table.columns if column.name == default), None)
        if found is None and self.needs_response:
            if isinstance(given, RowsSample):
                raise Refusal("/rows/0", "each row needs its response under the key y, or name another key in target")
            raise Refusal("/target", f"name the column to predict: one of {listing(c.name for c in table.columns)}")
        return found

    def _offered(self, given: GivenSample, table: Table, target: Column | None) -> list[Column]:
        if given.features is None:
            others = [column for column in table.columns if column is not target]
            if labels := [column.name for column in others if column.is_row_label]:
                self.notes.append(f"Left out of the features as row labels: {listing(labels)}.")
            if len(labels) == len(others):
                raise Refusal("", "there is no column to use as a feature, beside the response and row labels")
            return [column for column in others if not column.is_row_label]
        chosen: list[Column] = []
        for index, name in enumerate(given.features):
            column = _find(table.columns, name, f"/features/{index}")
            if column is target or column in chosen:
                raise Refusal(f"/features/{index}", f"{name!r} is {'the response' if column is target else 'repeated'}")
            chosen.append(column)
        return chosen

    def _select(
        self, pointer: str, table: Table, features: list[Column], required: list[Column], target: Column | None
    ) -> Selection:
        needed = [*required, target] if target and self.needs_response else required
        gaps = {column.name: missing for column in needed if (missing := np.isnan(column.values)).any()}
        numbers = np.flatnonzero(~np.logical_or.reduce([np.zeros(table.rows, dtype=bool), *gaps.values()]))
        worst = sorted(gaps, key=lambda name: -gaps[name].sum())
        counts = ", ".join(f"{name!r} in {gaps[name].sum():,}" for name in worst[:5])
        if not len(numbers):
            raise Refusal(pointer, f"no row is complete (missing: {counts} of {table.rows:,}); use fewer features")
        if gaps:
            which = "test rows" if pointer == "/test" else "rows"
            self.notes.append(
                f"{table.rows - len(numbers):,} of {table.rows:,} {which} are left out. Missing: {counts}."
            )
        kept: Any = numbers if gaps else slice(None)
        with under(pointer):
            response = target and self._response(target, kept)
        return Selection(pointer, [_rows_of(column, kept) for column in features], response, numbers, table)

    def _response(self, target: Column, kept: Any) -> Column:
        task, threshold = self._given.task, self._given.threshold
        if threshold is None:
            with under("/task" if task else "/target"):
                return as_response(_rows_of(target, kept), task)
        if target.levels is not None or task is Task.REGRESSION:
            raise Refusal("/threshold", f"a threshold makes classes from numbers, which does not fit {target.name!r}")
        return _cut(_rows_of(target, kept), self._cutoff(threshold, target), threshold)

    def _cutoff(self, threshold: Threshold, target: Column) -> float:
        """A median is taken over every row with a response, so that the choice of features cannot move the classes."""
        if not isinstance(threshold.cutoff, FractionOfMedian):
            return threshold.cutoff
        if self._cut is None:
            fraction = threshold.cutoff.fraction_of_median
            self._cut = fraction * float(np.nanmedian(target.values))
            self.notes.append(f"The classes are cut at {self._cut:.9g}, which is {fraction:g} times the median.")
        return self._cut


def _find(columns: Sequence[Column], name: str, pointer: str) -> Column:
    """The column with this name or, failing that, the only one that differs from it by letter case."""
    exact = [column for column in columns if column.name == name]
    found = exact or [column for column in columns if column.name.casefold() == name.strip().casefold()]
    if len(found) != 1:
        raise Refusal(pointer, f"there is no column {listing([name])}; there are {listing(c.name for c in columns)}")
    return found[0]


def _matched(given: GivenSample, table: Table, offered: list[Column], known: Layout) -> list[Column]:
    """The columns of the population's features, in its order."""
    pointer = "/features" if given.features else "/rows/0" if isinstance(given, RowsSample) else ""
    chosen = [_find(offered, feature.name, pointer) for feature in known.features]
    if pointer and (extra := [column.name for column in offered if column not in chosen]):
        raise Refusal(pointer, f"the population has no feature {listing(extra)}; it has {listing(known.positions)}")
    if given.task not in (None, known.task):
        raise Refusal("/task", f"the population's task is {known.task}")
    return chosen


def _rows_of(column: Column, kept: Any) -> Column:
    """Some of a column's rows, without the levels that they do not hold."""
    values = column.values[kept]
    if column.levels is None:
        return replace(column, values=values)
    codes = np.nan_to_num(values, nan=len(column.levels)).astype(np.intp)
    present = np.bincount(codes, minlength=len(column.levels) + 1)[:-1] > 0
    levels = tuple(level for level, held in zip(column.levels, present, strict=True) if held)
    return replace(column, values=np.append(present.cumsum() - 1.0, np.nan)[codes], levels=levels)


def _cut(column: Column, cutoff: float, threshold: Threshold) -> Column:
    classes = threshold.classes.in_order
    codes = np.where(column.values < cutoff, *map(classes.index, (threshold.classes.below, threshold.classes.above)))
    return Column(column.name, np.where(np.isnan(column.values), np.nan, codes), classes)
