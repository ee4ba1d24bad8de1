"""One problem, with everything resolved: where the rows come from, and which estimators to fit to them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from weakref import WeakKeyDictionary

from truerisk.core.definition import whole
from truerisk.core.errors import Fault, Refusal, under
from truerisk.core.estimators.base import BaseEstimator, Estimator, Shape
from truerisk.core.estimators.inputs import Inputs
from truerisk.core.estimators.learner import Learner
from truerisk.core.layout import Layout, Sample
from truerisk.core.limits import WorkLimits
from truerisk.core.observations import Observations
from truerisk.core.populations.base import BasePopulation
from truerisk.core.results import SampleSize
from truerisk.core.table import digest_of

_CELLS_AT_ONCE = 1 << 20
_NUMBER_AS_CLASSES = 'a number; if its values are classes add "task": "classification", or else cut it with a threshold'
# The blocks of a stage tend to follow each other on a process, and each needs the stage's sample.
_last_drawn: WeakKeyDictionary["Setting", Sample] = WeakKeyDictionary()


@dataclass(frozen=True)
class SweepValue:
    """One value of a sweep, and its place in the request."""

    parameter: str
    index: int
    value: float

    @property
    def pointer(self) -> str:
        return f"/sweep/values/{self.index}"

    @property
    def of_estimator(self) -> bool:
        return self.parameter != "n" and not self.parameter.startswith("population.")


@contextmanager
def blaming(swept: SweepValue | None) -> Iterator[None]:
    """Make a refusal point at the sweep's value, in place of the estimator's parameter or beside any other field."""
    try:
        yield
    except Refusal as refusal:
        if swept is None:
            raise
        first = refusal.faults[0]
        if first.pointer == f"/estimator/{swept.parameter}":
            raise Refusal(swept.pointer, first.detail) from None
        if swept.of_estimator:
            raise
        also = Fault(swept.pointer, f"at {swept.parameter} = {whole(swept.value)}: {first.detail}")
        raise Refusal(first.pointer, first.detail, also) from None


@dataclass(frozen=True, eq=False)
class Setting:
    """`n` is 0 without a sample, and `rows` is None where the sample is drawn. One fit serves all `variants`."""

    layout: Layout
    population: BasePopulation | None
    n: int
    rows: Observations | None
    test_rows: Observations | None
    variants: Sequence[BaseEstimator]
    swept: Sequence[SweepValue]
    seed: int
    limits: WorkLimits
    notes: Sequence[str] = ()

    @property
    def values(self) -> int:
        """How many sweep values it stands for."""
        return max(1, len(self.swept))

    @property
    def size(self) -> SampleSize:
        return {"n": self.n, "dropped": self.rows.dropped if self.rows else 0}

    def sample(self) -> Sample:
        """The given rows, or the population's first replicate."""
        if self.rows is not None:
            return self.rows.sample
        if self not in _last_drawn:
            _last_drawn.clear()
            _last_drawn[self] = self.draw([0])
        return _last_drawn[self]

    def draw(self, replicates: Sequence[int]) -> Sample:
        assert self.population is not None
        with under("/population"):
            return self.population.draw(self.n, self.seed, replicates)

    def drawing_seconds(self, rows: float) -> float:
        """Rough time to place this many points in the population and find the truth there."""
        return 0 if self.population is None else 5e-5 + rows * self.population.seconds_a_point

    def learner(self, n: int | None = None, holder: str = "the sample") -> Learner:
        """The estimator for training samples of this size, refused if it cannot fit them."""
        estimator = self.variants[0]
        with under("/estimator"):
            if self.layout.task not in estimator.tasks and estimator.supervised:
                response = "a class" if self.layout.classes else _NUMBER_AS_CLASSES
                raise Refusal(
                    "/kind", f"{estimator.kind} does only {estimator.tasks[0]}, but the response is {response}"
                )
            inputs = Inputs(self.layout, estimator.features if isinstance(estimator, Estimator) else None)
        self._check_size(inputs)
        shape = Shape(n or self.n, inputs, self.population, holder, self.rows.sample.x[0] if self.rows else None)
        with under("/estimator"):
            self._check_formulas(shape)
        for variant, swept in zip_longest(self.variants, self.swept):
            with blaming(swept), under("/estimator"):
                variant.check(shape)
        return Learner(self.variants, shape, self.seed)

    def _check_size(self, inputs: Inputs) -> None:
        limits = self.limits
        if inputs.width > limits.max_features:
            widest = max(inputs.terms, key=lambda term: len(term.levels or ()))
            cause = f" ({widest.name!r} has {len(widest.levels):,} levels)" if widest.levels else ""
            raise Refusal(
                "/sample/features" if self.population is None else "/population",
                f"the features make {inputs.width:,} columns{cause}, and the limit is {limits.max_features:,}",
            )
        with blaming(self.swept[0] if self.swept else None):
            self.check_rows("/sample", self.n, max(inputs.width, len(self.layout.features), self.layout.outputs))

    def check_rows(self, pointer: str, n: int, width: int) -> None:
        if n > self.limits.max_n:
            raise Refusal(pointer + "/n" * (not self.rows), f"n is {n:,}, and the limit is {self.limits.max_n:,}")
        if n * width > self.limits.max_cells:
            raise Refusal(
                pointer, f"{n:,} rows of {width:,} columns pass the limit of {self.limits.max_cells:,} values"
            )

    def _check_formulas(self, shape: Shape) -> None:
        """Refuse `features` that name no column, or that are undefined on the given rows or at typical points."""
        if all(term.position is not None for term in shape.inputs.terms):
            return
        step = max(1, _CELLS_AT_ONCE // shape.inputs.width)
        given = [each.sample.x[0] for each in (self.rows, self.test_rows) if each]
        for x in [*given, self.population.checkpoints] if self.population else given:
            for start in range(0, len(x), step):
                shape.inputs.encode(x[start : start + step])

    def subject(self) -> dict[str, str]:
        """Digests of what a risk is a risk on."""
        found = {"rows": self.rows.digest} if self.rows else {}
        if self.population is not None:
            return found | {
                "population": digest_of(
                    json.dumps(_undescribed(self.population.as_json()), sort_keys=True).replace(" ", "")
                )
            }
        return found | ({"test rows": self.test_rows.digest} if self.test_rows else {})


def _undescribed(population: dict[str, object]) -> dict[str, object]:
    inner = population.get("population")
    return population | {"description": None, "population": _undescribed(inner) if isinstance(inner, dict) else None}
