"""A run as blocks of work. A block is a pure function of the request and its number, so any workers give one result."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from truerisk.core.definition import Definition, whole
from truerisk.core.estimate import Measure, tabulate
from truerisk.core.evidence import Errors, Evidence, Picture
from truerisk.core.losses import Loss
from truerisk.core.results import ranking_metric
from truerisk.core.setting import Setting

# The layout of a stored request, result and evidence.
FORMAT_VERSION = 1

_CURVE_GROUPS = 40
_HEADLINE_GROUPS = 2000
OPTIMISM = (
    "The lowest of many {risks} is optimistic, since the same rows chose the value and judged it. For a fair figure, "
    "judge the chosen value on rows that had no part in choosing it."
)
_CHOSEN_ON_ROWS = {"cv_risk": "cross-validated risks", "test_risk": "test risks"}


def part_of(count: int, part: int, parts: int) -> range:
    """One of so many nearly equal parts of `range(count)`. The larger come first, so they deal out evenly."""
    size, larger = divmod(count, parts)
    return range(part * size + min(part, larger), (part + 1) * size + min(part + 1, larger))


@dataclass(frozen=True, eq=False)
class Findings:
    """What a stage found. Measures broadcast to `[sweep value]`; `details` are each value's other fields."""

    measures: dict[str, Measure]
    details: Sequence[dict[str, Any]] = ()
    picture: Callable[[int], Picture] | None = None


class Stage(ABC):
    """An analysis of one setting. Building it refuses whatever can be known to fail, and does no heavy work."""

    setting: Setting
    loss: Loss
    blocks: int = 1
    # Estimated processor time of all blocks.
    seconds: float
    # Whether the risks are those of one training sample.
    conditional: bool = True

    @abstractmethod
    def compute(self, block: int) -> Any: ...

    @abstractmethod
    def combine(self, partials: Sequence[Any]) -> Findings: ...

    @property
    def pairing(self) -> str:
        """Equal for two runs on one subject whose groups share their randomness."""
        return f"{type(self).__name__} {self.setting.seed}"

    def subject(self) -> dict[str, str]:
        return self.setting.subject() | {"loss": self.loss.name}


@dataclass(frozen=True)
class Outcome:
    result: dict[str, Any]
    evidence: Evidence


@dataclass(frozen=True)
class FinishedRun:
    """A run that succeeded, as it was stored. `Evidence.model_validate` reads its evidence."""

    id: str
    name: str | None
    request: dict[str, Any]
    result: dict[str, Any]
    evidence: dict[str, Any]


@dataclass(eq=False)
class Study:
    """The stages of a run: one, or one for each value of a sweep that a single fit cannot serve."""

    analysis: str
    # With the defaults that depend on the problem filled in.
    request: Definition
    stages: Sequence[Stage]
    _starts: list[int] = field(init=False)

    def __post_init__(self) -> None:
        self._starts = [0, *accumulate(stage.blocks for stage in self.stages)]

    @property
    def blocks(self) -> int:
        return self._starts[-1]

    @property
    def seconds(self) -> float:
        return sum(stage.seconds for stage in self.stages)

    @np.errstate(all="ignore")
    def compute(self, block: int) -> Any:
        index = bisect_right(self._starts, block) - 1
        return self.stages[index].compute(block - self._starts[index])

    @np.errstate(all="ignore")
    def combine(self, partials: Sequence[Any]) -> Outcome:
        spans = zip(self.stages, self._starts, self._starts[1:], strict=False)
        found = [(stage, stage.combine(partials[start:stop])) for stage, start, stop in spans]
        points = [point for stage, findings in found for point in _points(stage.setting, findings)]
        result, headline = self._result(points)
        return Outcome(result, _evidence(found, headline))

    def _result(self, points: list[dict[str, Any]]) -> tuple[dict[str, Any], int]:
        swept = [value for stage in self.stages for value in stage.setting.swept]
        if not swept:
            return {"analysis": self.analysis, **points[0]}, 0
        best_by = ranking_metric(points[0]["metrics"]) if swept[0].of_estimator else None
        risks = {index: point["metrics"][best_by] for index, point in enumerate(points)} if best_by else {}
        risks = {index: risk for index, risk in risks.items() if risk["value"] is not None}
        best = min(risks, key=lambda index: risks[index]["value"], default=None)
        values = [whole(each.value) for each in swept]
        sweep = {"parameter": swept[0].parameter, "best": None if best is None else values[best], "best_by": best_by}
        if "cv_risk" in points[0]["metrics"]:
            sweep["one_se"] = None if best is None else self._simplest(risks, best, values, swept[0].parameter)
        sweep["points"] = [{"value": value, **point} for value, point in zip(values, points, strict=True)]
        headline = len(points) - 1 if best is None else best
        result = {"analysis": self.analysis, **points[headline], "sweep": sweep}
        if best_by in _CHOSEN_ON_ROWS and len(points) > 1:
            result["notes"] = [*result["notes"], OPTIMISM.format(risks=_CHOSEN_ON_ROWS[best_by])]
        return result, headline

    def _simplest(self, risks: dict[int, Any], best: int, values: list[float], parameter: str) -> float | None:
        direction = self.stages[0].setting.variants[0].sweepable().get(parameter)
        bar = risks[best]["value"] + (risks[best]["std_error"] or 0)
        near = [values[index] for index, risk in risks.items() if risk["value"] <= bar]
        return direction and (min(near) if direction == "more flexible" else max(near))


def _points(setting: Setting, findings: Findings) -> list[dict[str, Any]]:
    shared = {"sample": setting.size} if setting.n else {}
    return [
        {"metrics": metrics, **shared, **details, "notes": [*setting.notes, *details.get("notes", ())]}
        for metrics, details in zip(
            tabulate(findings.measures, (setting.values,)), findings.details or [{}] * setting.values, strict=True
        )
    ]


def _evidence(found: Sequence[tuple[Stage, Findings]], headline: int) -> Evidence:
    places = [(stage, findings, value) for stage, findings in found for value in range(stage.setting.values)]
    stage, findings, value = places[headline]
    errors = {
        name: Errors.of(measure, stage.setting.values, _HEADLINE_GROUPS).at(value)
        for name, measure in findings.measures.items()
    }
    pictures = [
        picture(places[point][2]).model_copy(update={"point": point})
        for point in dict.fromkeys([headline, 0, len(places) - 1])
        if (picture := places[point][1].picture)
    ]
    return Evidence(
        subject=stage.subject(),
        pairing=stage.pairing,
        conditional=stage.conditional,
        headline=headline,
        errors=errors,
        curve=_curve(found) if len(places) > 1 else None,
        pictures=pictures,
    )


def _curve(found: Sequence[tuple[Stage, Findings]]) -> Errors | None:
    if (name := ranking_metric(found[0][1].measures)) is None:
        return None
    parts = [Errors.of(findings.measures[name], stage.setting.values, _CURVE_GROUPS) for stage, findings in found]
    groups = max(len(part.deviations) for part in parts)
    padded = [np.pad(part.deviations, [(0, groups - len(part.deviations)), (0, 0)]) for part in parts]
    widening, floor = np.hstack([[part.widening, part.floor] for part in parts])
    return Errors(deviations=np.hstack(padded), widening=widening, floor=floor)
