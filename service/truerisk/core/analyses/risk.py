"""The risks of one fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from pydantic import Field

from truerisk.core.analyses.base import LossAnalysis, analysis_field
from truerisk.core.analyses.one_fit import Examined, FitPoint, Integrals, OneFit
from truerisk.core.analyses.points import At, Grid, at_field, locate
from truerisk.core.definition import about
from truerisk.core.errors import Refusal, under
from truerisk.core.layout import Sample
from truerisk.core.randomness import Stream
from truerisk.core.results import ANALYSIS, SampleSize, Swept
from truerisk.core.samples import AnyTest, DrawnSample, HeldOutFraction
from truerisk.core.setting import Setting
from truerisk.core.splitting import held_out_count, hold_out
from truerisk.core.study import Findings, Stage


class RiskPoint(FitPoint):
    """The risks of one fit."""

    test: NotRequired[Annotated[SampleSize, about("The test sample.")]]


class RiskResult(RiskPoint):
    """The result of `risk`."""

    analysis: Annotated[Literal["risk"], ANALYSIS]
    sweep: NotRequired[Swept[RiskPoint]]


class Risk(LossAnalysis):
    """Fit once. Gives the training risk, the population risk with its two parts, and the risk on test rows."""

    analysis: Literal["risk"] = analysis_field()
    test: AnyTest | None = Field(None, description='A second sample, or `{"fraction": 0.2}`, for `test_risk`.')
    at: At | None = at_field()

    @property
    def held_out(self) -> AnyTest | None:
        return self.test

    def stage(self, setting: Setting) -> Stage:
        return RiskStage(self, setting)


class RiskStage(Stage):
    def __init__(self, request: Risk, setting: Setting) -> None:
        self.request, self.setting, self.loss, test = request, setting, request.judged_by, request.test
        # Given rows were split when they were read. A drawn sample is split once it has been drawn.
        self._fraction = test.fraction if isinstance(test, HeldOutFraction) and setting.rows is None else None
        self.test_size: SampleSize | None = None
        if self._fraction is not None:
            self.test_size = {"n": held_out_count(setting.n, self._fraction), "dropped": 0}
        elif isinstance(test, DrawnSample):
            if setting.population is None:
                raise Refusal("/test/n", "test rows are drawn from a population; give rows, a dataset or a fraction")
            setting.check_rows("/test", test.n, len(setting.layout.features))
            self.test_size = {"n": test.n, "dropped": 0}
        elif setting.test_rows is not None:
            dropped = 0 if isinstance(test, HeldOutFraction) else setting.test_rows.dropped
            self.test_size = {"n": setting.test_rows.sample.n, "dropped": dropped}
        tested = self.test_size["n"] if self.test_size else 0
        self.n = setting.n - tested if self._fraction else setting.n
        learner = setting.learner(self.n, "the training part" if isinstance(test, HeldOutFraction) else "the sample")
        at = locate(request.at, setting, request.sweep_length)
        self.fit = OneFit(setting, learner, self.loss, at, request.integration_points)
        self.blocks = self.fit.blocks
        self.seconds = self.fit.seconds + tested * learner.cost.predict

    def _samples(self, *, tested: bool) -> tuple[Sample, Any, Sample | None]:
        """The training rows, their numbers, and the test rows, which are drawn only if they will be `tested`."""
        setting, sample = self.setting, self.setting.sample()
        if self._fraction is not None:
            training, testing = hold_out(sample, setting.layout, setting.seed, self._fraction)
            return sample.take(training), training, sample.take(testing)
        test = setting.test_rows.sample if setting.test_rows else None
        if tested and isinstance(self.request.test, DrawnSample) and setting.population is not None:
            with under("/population"):
                test = setting.population.draw(self.request.test.n, setting.seed, [0], Stream.TEST_SAMPLE)
        return sample, setting.rows.numbers if setting.rows else np.arange(sample.n), test

    def compute(self, block: int) -> tuple[Examined | None, Integrals]:
        sample, numbers, test = self._samples(tested=block == 0)
        trained = self.fit.learner.fit(sample)
        listed = None if isinstance(self.request.at, Grid) else numbers
        examined = self.fit.examine(trained, sample, listed, test) if block == 0 else None
        return examined, self.fit.integrate(trained, sample, block)

    def combine(self, partials: Sequence[Any]) -> Findings:
        findings = self.fit.findings(partials[0][0], [integrals for _, integrals in partials])
        sizes = {"sample": self.setting.size | {"n": self.n}, "test": self.test_size} if self.test_size else {}
        return replace(findings, details=[details | sizes for details in findings.details])

    @property
    def pairing(self) -> str:
        setting, test = self.setting, self.request.test
        seeded = setting.population is not None or isinstance(test, HeldOutFraction)
        # A drawn test sample has a stream of its own, so its size alone tells two apart.
        tested = setting.test_rows.digest if setting.test_rows else f"{self._fraction and setting.n}"
        return f"risk {setting.seed if seeded else ''} {tested} {self.test_size}"

    def subject(self) -> dict[str, str]:
        found = super().subject()
        if isinstance(self.request.test, HeldOutFraction):
            found.pop("test rows", None)
        return found
