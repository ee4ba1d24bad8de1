"""The risk of the interpolators p + t·g, which is a parabola in t: R(t) = c − 2tb + t²a."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from pydantic import Field

from truerisk.core.analyses.base import Analysis, IntegrationPoints, analysis_field
from truerisk.core.analyses.canvas import Canvas
from truerisk.core.analyses.true_risk import scramble_size
from truerisk.core.definition import NonNegative, about
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal, under
from truerisk.core.estimate import Measure
from truerisk.core.estimators.interpolator import Interpolant, check_nodes
from truerisk.core.evidence import Picture
from truerisk.core.integration import Integration
from truerisk.core.losses import LOSSES
from truerisk.core.populations.base import MOST_EXACT
from truerisk.core.results import ANALYSIS, Point, Swept
from truerisk.core.setting import Setting, blaming
from truerisk.core.study import Findings, Stage
from truerisk.core.table import Array

NO_MINIMUM = "The sample covers the whole support, where g is 0, so every t has the same risk."
ROUNDED = "The error bar is rounding: between these points, p magnifies the last digits of the responses."
# Rounding below this share of a value leaves it exact.
_NEGLIGIBLE = 1e-9


class InterpolationPoint(Point):
    """The parabola of the interpolators' risks."""

    unbounded: Annotated[bool, about("Whether interpolators have any risk, however large: unless g is 0 everywhere.")]


class InterpolationResult(InterpolationPoint):
    """The result of `interpolation`."""

    analysis: Annotated[Literal["interpolation"], ANALYSIS]
    sweep: NotRequired[Swept[InterpolationPoint]]


class Interpolation(Analysis):
    """Every p + t·g fits the rows exactly, where p is the lowest polynomial through them and g(x) = ∏(x − xᵢ)."""

    analysis: Literal["interpolation"] = analysis_field()
    target_risk: NonNegative | None = Field(None, description="Asks for `target_t`, whose risk reaches this.")
    integration_points: IntegrationPoints = Field(None)

    def stage(self, setting: Setting) -> Stage:
        return InterpolationStage(setting, self.target_risk, self.integration_points)


@dataclass(frozen=True, eq=False)
class _Values:
    """At one group's points: g over 2^shift, the truth less p, the noise's variance, and p's rounding error."""

    g: Array
    gap: Array
    noise: Array
    rounding: Array


class InterpolationStage(Stage):
    """Works with g / 2^shift and s = t · 2^shift, which stay in range when g and t do not."""

    loss = LOSSES["squared"]

    def __init__(self, setting: Setting, target: float | None, asked: int | None) -> None:
        self.setting, self.target, population, layout = setting, target, setting.population, setting.layout
        if population is None or layout.classes or len(layout.features) != 1 or layout.features[0].levels:
            raise Refusal(
                "/population", "interpolation needs a population with one numeric feature and a numeric response"
            )
        with blaming(setting.swept[0] if setting.swept else None):
            with under("/sample"):
                check_nodes(setting.n, None)
            self.sample = setting.sample()
            with under("/sample"):
                check_nodes(setting.n, self.sample.x[0, :, 0])
        line = Degree.linear(layout)
        degree = (line**setting.n | population.mean_degree) ** 2 | population.variance_degree
        points = scramble_size(population, asked, [1024])
        self.population = population
        self.integration = Integration(population, degree, setting.seed, points=points, most_exact=MOST_EXACT)
        support = population.finite_support
        self.unbounded = support is None or not np.isin(support.x, self.sample.x).all()
        self.seconds = 5e-3 + 6e-8 * setting.n * (self.integration.points * len(self.integration.groups) + setting.n)

    def compute(self, block: int) -> tuple[dict[str, Measure], Picture]:
        interpolant = Interpolant(self.sample.x[0, :, 0], self.sample.y[0, :, 0])
        rules = list(self.integration.rules())
        gs = [interpolant.g(rule.x[:, 0]) for rule in rules]
        shift = max(int(exponent[mantissa != 0].max(initial=-(2**30))) for mantissa, exponent in gs) * self.unbounded
        values = []
        for rule, (mantissa, exponent) in zip(rules, gs, strict=True):
            with under("/population"):
                truth = self.population.truth(rule.x)
            p, rounding = interpolant.p(rule.x[:, 0])
            values.append(_Values(np.ldexp(mantissa, exponent - shift), truth.mean[:, 0] - p, truth.variance, rounding))  # type: ignore[arg-type]

        def integral(integrand: Any) -> Measure:
            pairs = zip(rules, values, strict=True)
            return self.integration.measure([self.integration.integrate(rule, integrand(at)) for rule, at in pairs])

        rounding = np.sqrt(integral(lambda at: at.rounding**2).value)

        def risk(s: Any) -> Measure:
            found = integral(lambda at: (at.gap - s * at.g) ** 2 + at.noise)
            return _rounded(found, rounding * (2 * np.sqrt(found.value) + rounding), found.value)

        a, b, c = integral(lambda at: at.g**2), integral(lambda at: at.g * at.gap), risk(0)
        b = _rounded(b, rounding * np.sqrt(a.value), np.sqrt(a.value * c.value))
        measures = {"a": _scaled(a, 2 * shift), "b": _scaled(b, shift), "c": c}
        if not self.unbounded:
            nowhere = Measure.known(np.nan, note=NO_MINIMUM)
            measures |= {"best_t": nowhere, "minimum_risk": c} | ({} if self.target is None else {"target_t": nowhere})
            return measures, self._picture(interpolant, 0, np.array([0.0, -1, 1]), np.full(3, c.value))
        best = b.value / a.value
        # Each group's effect, to first order. At the minimum, an error in s does not move the risk.
        groups = best + (b.groups - best * a.groups) / a.value
        best_s = replace(b, groups=groups, floor=np.hypot(b.floor, best * a.floor) / a.value).doubted(a.doubts)
        lowest = risk(best)
        measures |= {"best_t": _scaled(best_s, -shift), "minimum_risk": lowest}
        rise = max(c.value - lowest.value, lowest.value) or 1.0
        if self.target is not None:
            target_s = best_s
            if self.target > lowest.value:
                rise = self.target - lowest.value
                step = np.sqrt(rise / a.value)
                there, slope = risk(best + step), 2 * a.value * step
                target_s = replace(
                    there, groups=best + step + (there.value - there.groups) / slope, floor=there.floor / slope
                )
            measures["target_t"] = _scaled(target_s, -shift)
        steps = np.array([-best, 0, *np.sqrt(rise / a.value) * np.array([-1, 1])])
        return measures, self._picture(interpolant, shift, best + steps, lowest.value + a.value * steps**2)

    def _picture(self, interpolant: Interpolant, shift: int, s: Array, risks: Array) -> Picture:
        """The members at t = 0, at the minimum, and on either side of it: at the target risk, if there is one."""
        canvas = Canvas(self.setting)
        x = canvas.axes[0]
        if len(x) < 50:  # Between a finite population's atoms is where interpolators differ.
            x = np.union1d(x, np.linspace(min(x[0], interpolant.nodes[0]), max(x[-1], interpolant.nodes[-1]), 200))
        mantissa, exponent = interpolant.g(x)
        members = interpolant.p(x)[0] + s[:, None] * np.ldexp(mantissa, exponent - shift)
        more = {"grid": x, "members": members, "t": np.ldexp(s, -shift), "risks": risks}
        return canvas.picture(canvas.shown_rows(self.sample), more=more.items())

    def combine(self, partials: Sequence[Any]) -> Findings:
        measures, picture = partials[0]
        return Findings(measures, [{"unbounded": self.unbounded}], lambda _: picture)


def _rounded(measure: Measure, error: Array, size: Array) -> Measure:
    """With p's rounding in its error, where that matters beside `size`."""
    if not error > _NEGLIGIBLE * size or size < 1e-20:
        return measure
    return replace(measure, method="quadrature", floor=np.hypot(measure.floor, error), note=ROUNDED)


def _scaled(measure: Measure, exponent: int) -> Measure:
    """Times 2^exponent, with a note where that leaves floating-point range."""
    value = float(measure.value)
    scaled = replace(measure, groups=np.ldexp(measure.groups, exponent), floor=np.ldexp(measure.floor, exponent))
    if value == 0 or not math.isfinite(value) or np.finfo(float).tiny <= abs(scaled.value) < np.inf:
        return scaled
    power, digits = divmod(math.log10(abs(value)) + exponent * math.log10(2), 1)
    side = "Beyond" if power > 0 else "Below"
    return replace(
        scaled, note=f"{side} floating-point range: it is {math.copysign(10**digits, value):.6g}e{power:+.0f}."
    )
