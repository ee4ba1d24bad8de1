"""What every request has, and how a request becomes a study."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import AfterValidator, Field

from truerisk.core.definition import Definition, Integer, Label, Number, OrName, integer, text, whole
from truerisk.core.errors import Refusal, under
from truerisk.core.estimators import AnyEstimator
from truerisk.core.estimators.base import BaseEstimator
from truerisk.core.layout import Layout
from truerisk.core.limits import WorkLimits
from truerisk.core.losses import LOSSES, Loss, LossName, default_loss
from truerisk.core.observations import Reader
from truerisk.core.populations import Population
from truerisk.core.populations.base import BasePopulation
from truerisk.core.randomness import Stream, generator
from truerisk.core.samples import AnySample, AnyTest, DatasetSample, DrawnSample, GivenSample, HeldOutFraction
from truerisk.core.setting import Setting, SweepValue, blaming
from truerisk.core.splitting import hold_out
from truerisk.core.study import Stage, Study
from truerisk.core.table import Table

Name = Annotated[str, *text(max_length=200)]
Tags = Annotated[
    dict[Annotated[str, *text(min_length=1, max_length=100, pattern="^[^:]*$")], Annotated[str, *text(max_length=200)]],
    Field(max_length=50),
]
IntegrationPoints = Annotated[
    Annotated[int, *integer(ge=320, le=20 << 17)] | None,
    Field(
        description="At least this many points for an integral that has no exact rule; more give a smaller error. "
        "By default 2,560 to 81,920, by the analysis and the number of features."
    ),
]
# Seconds, up to ten years.
Lifetime = Annotated[int, *integer(ge=1, le=3653 * 86_400)]


def analysis_field() -> Any:
    return Field(description="What to compute.")


class Sweep(Definition):
    """Repeat the analysis at each value of one parameter, on the same samples."""

    parameter: Label = Field(description="A numeric parameter of the estimator, `n`, or `population.NAME`.")
    values: list[Annotated[Number, AfterValidator(whole)]] = Field(min_length=1, description="The values, in order.")


class Analysis(Definition):
    """A request for a run."""

    needs_sample: ClassVar[bool] = True

    analysis: str
    population: Annotated[Population, OrName()] | None = Field(
        None, description="Where the rows come from, and the truth: a definition, or a stored or built-in name."
    )
    sample: AnySample | None = Field(None, description="The training rows: drawn, written out, or uploaded.")
    sweep: Sweep | None = Field(None, description="A parameter to vary. What is swept need not be given elsewhere.")
    seed: Integer = Field(0, description="Chooses every random number. Runs with one seed are paired.")
    name: Name | None = Field(None, description="A name for people.")
    tags: Tags = Field({}, description="Labels to filter by. A key holds no colon.")
    expires_in: Lifetime | None = Field(
        None, description="Seconds after which the run is deleted. By default it is kept."
    )

    @abstractmethod
    def stage(self, setting: Setting) -> Stage: ...

    @property
    def fitted(self) -> BaseEstimator | None:
        """The estimator, where the analysis has one."""
        return None

    @property
    def held_out(self) -> AnyTest | None:
        return None

    @property
    def needs_response(self) -> bool:
        return True

    @property
    def sweep_length(self) -> int:
        return len(self.sweep.values) if self.sweep else 1

    def dataset_ids(self) -> set[str]:
        return {each.dataset for each in (self.sample, self.held_out) if isinstance(each, DatasetSample)}

    def completed(self, layout: Layout) -> Self:
        """With the defaults that depend on the problem filled in."""
        return self

    def prepare(self, tables: Mapping[str, Table], limits: WorkLimits) -> Study:
        """Check everything that can be known before computing. `tables` holds the data sets in `dataset_ids`."""
        with np.errstate(all="ignore"):
            settings = list(self._settings(tables, limits))
            request = self.completed(settings[0].layout)
            study = Study(self.analysis, request, [request.stage(setting) for setting in settings])
        if study.seconds > limits.max_work_seconds:
            raise Refusal(
                next((f"/{name}" for name in ("replicates", "sweep") if name in self.model_fields_set), "/sample"),
                f"this would take about {study.seconds:,.0f} processor seconds, and the limit is "
                f"{limits.max_work_seconds:,g}; use fewer replicates or rows, or a shorter sweep",
            )
        return study

    def _settings(self, tables: Mapping[str, Table], limits: WorkLimits) -> Iterator[Setting]:
        swept = self._swept(limits)
        parameter = swept[0].parameter if swept else ""
        if self.sample is None and parameter != "n" and self.needs_sample:
            raise Refusal("/sample", 'a sample is needed, such as {"n": 100}, {"rows": [...]} or {"dataset": ...}')
        if parameter.startswith("population."):
            populations = [self._population_at(each, limits) for each in swept]
            base = self._setting(populations[0], tables, limits)
            for each, population in zip(swept, populations, strict=True):
                yield replace(base, population=population, swept=[each], notes=[*base.notes, *population.remarks()])
            return
        if self.population is not None:
            with under("/population"):
                self.population.check(limits)
        base = self._setting(self.population, tables, limits)
        base = replace(base, notes=[*base.notes, *(self.population.remarks() if self.population else [])])
        if parameter == "n":
            yield from (_with_n(base, each) for each in swept)
        elif swept:
            yield from self._with_variants(base, swept)
        else:
            yield base

    def _swept(self, limits: WorkLimits) -> list[SweepValue]:
        if self.sweep is None:
            return []
        if (count := len(self.sweep.values)) > limits.max_sweep_length:
            raise Refusal(
                "/sweep/values", f"the sweep has {count:,} values, and the limit is {limits.max_sweep_length:,}"
            )
        return [SweepValue(self.sweep.parameter, index, value) for index, value in enumerate(self.sweep.values)]

    def _population_at(self, swept: SweepValue, limits: WorkLimits) -> BasePopulation:
        with under("/sweep/parameter"):
            if self.population is None:
                raise Refusal("", "there is no population whose parameter could be swept")
            population = self.population.with_parameter(swept.parameter.removeprefix("population."), swept.value)
        with blaming(swept), under("/population"):
            population.check(limits)
        return population

    def _with_variants(self, base: Setting, swept: list[SweepValue]) -> Iterator[Setting]:
        estimator, parameter = self.fitted, swept[0].parameter
        with under("/sweep/parameter"):
            if estimator is None:
                raise Refusal("", f"{self.analysis} has no estimator, so a sweep is over n or population.NAME")
            estimator.check_sweep(parameter)
        variants = []
        for each, value in zip(swept, estimator.read_sweep(parameter, [each.value for each in swept]), strict=True):
            with blaming(each), under("/estimator"):
                variants.append(estimator.with_value(parameter, value))
        if estimator.fits_once(parameter):
            yield replace(base, variants=variants, swept=swept)
        else:
            yield from (replace(base, variants=[one], swept=[each]) for one, each in zip(variants, swept, strict=True))

    def _setting(self, population: BasePopulation | None, tables: Mapping[str, Table], limits: WorkLimits) -> Setting:
        sample, test, estimator = self.sample, self.held_out, self.fitted
        variants = [estimator] if estimator else []
        with under("/population"):
            known = population.layout if population else None
        if not isinstance(sample, GivenSample) and known is None:
            raise Refusal("/population", "a population is needed to draw from; or give the sample as rows or a dataset")
        reader = Reader(tables, self.needs_response, known)

        def uses(names: set[str]) -> set[str]:
            with under("/estimator"):
                return estimator.uses(names) if estimator else names

        training = reader.training(sample, uses) if isinstance(sample, GivenSample) else None
        testing = reader.test(test, training) if isinstance(test, GivenSample) else None
        layout = reader.layout(training, testing)
        rows, test_rows = (each.encode(layout) if each else None for each in (training, testing))
        if rows and isinstance(test, HeldOutFraction):
            rows, test_rows = map(rows.take, hold_out(rows.sample, layout, self.seed, test.fraction))
        n = rows.sample.n if rows else sample.n if isinstance(sample, DrawnSample) else 0
        return Setting(layout, population, n, rows, test_rows, variants, [], self.seed, limits, reader.notes)


def _with_n(base: Setting, swept: SweepValue) -> Setting:
    """Given rows are thinned in a shuffled order, so that a larger n extends a smaller one, as in a drawn sample."""
    n, rows = swept.value, base.rows
    if not isinstance(n, int) or n < 1:
        raise Refusal(swept.pointer, f"n is {n:g}, but must be a whole number from 1")
    if rows is not None:
        if n > base.n:
            raise Refusal(swept.pointer, f"n is {n:,}, but there are only {base.n:,} rows to train on")
        rows = rows.take(np.sort(generator(base.seed, Stream.SUBSAMPLE).permutation(base.n)[:n]))
    return replace(base, n=n, rows=rows, swept=[swept])


class EstimatorAnalysis(Analysis):
    """A request that fits an estimator."""

    supervised: ClassVar[bool] = True

    estimator: Annotated[AnyEstimator, OrName()] = Field(description="A definition, or a stored or built-in name.")
    integration_points: IntegrationPoints = Field(None)

    @property
    def fitted(self) -> BaseEstimator:
        return self.estimator

    def prepare(self, tables: Mapping[str, Table], limits: WorkLimits) -> Study:
        if self.estimator.supervised != self.supervised:
            fits = "risk, bias_variance, cross_validation or inference" if self.estimator.supervised else "unsupervised"
            raise Refusal("/estimator/kind", f"{self.estimator.kind} goes with the analysis {fits}")
        return super().prepare(tables, limits)


class LossAnalysis(EstimatorAnalysis):
    """A request that judges predictions by a loss."""

    loss: LossName | None = Field(None, description="By default `squared` for numbers and `zero_one` for classes.")

    def completed(self, layout: Layout) -> Self:
        loss = LOSSES[self.loss] if self.loss else default_loss(layout.task)
        if loss.task is not layout.task:
            fitting = ", ".join(name for name, each in LOSSES.items() if each.task is layout.task)
            raise Refusal("/loss", f"{loss.name} loss is for {loss.task}; for {layout.task} use {fitting}")
        if loss.name in ("brier", "log") and not self.estimator.probabilistic:
            raise Refusal("/loss", f"{self.estimator.kind} gives votes, not probabilities; judge it by zero_one")
        return self.model_copy(update={"loss": loss.name})

    @property
    def judged_by(self) -> Loss:
        assert self.loss is not None
        return LOSSES[self.loss]
