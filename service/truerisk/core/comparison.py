"""Comparing finished runs: which has the lowest risk, and whether the difference is more than its error."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from truerisk.core.errors import listing, pointer_to
from truerisk.core.estimate import Estimate, estimate, spread, weakest
from truerisk.core.evidence import Errors, Evidence
from truerisk.core.results import ranking_metric
from truerisk.core.study import FinishedRun

CONDITIONAL = (
    "These risks rest on one sample, and another sample could rank the methods otherwise. With a population, "
    "bias_variance averages over samples."
)
DROPPED = (
    "The runs left out different numbers of incomplete rows. To keep the rows the same, give each run the same "
    "sample.features, and choose among them with estimator.features."
)
UNPAIRED = "The runs differ in their seeds, folds or analyses, so less of their luck cancels than it could."
CHOSEN = "A run with a sweep is represented by its best point, or else by its last."
_NOT_INPUTS = ("name", "tags", "expires_in")
_MOST_LISTED_VALUES = 12


class ComparedRun(BaseModel):
    """One of the runs, side by side with the others."""

    id: str = Field(description="The run's id.")
    name: str | None = Field(description="Its name.")
    inputs: dict[str, Any] = Field(description="Its value at each JSON pointer where the requests differ.")
    metrics: dict[str, Estimate] = Field(description="Its `result.metrics`.")


class PointDifference(BaseModel):
    """The difference at one value of a sweep that both runs share."""

    value: float = Field(description="The value of the swept parameter.")
    metrics: dict[str, Estimate] = Field(description="Run minus baseline, in the metric that ranks them.")


class Difference(BaseModel):
    """One run against the baseline."""

    run: str = Field(description="The run's id.")
    paired: bool = Field(description="Whether this run shares its samples, points or folds with the baseline.")
    metrics: dict[str, Estimate] = Field(description="Run minus baseline, for each metric that both have.")
    points: list[PointDifference] | None = Field(description="The same along the sweep, if the sweeps are equal.")


class Comparison(BaseModel):
    """Runs side by side. The first is the baseline."""

    comparable: bool = Field(description="Whether all have the same population, rows, target and loss.")
    paired: bool = Field(description="Whether all share their randomness, which makes the differences more precise.")
    conditional_on_sample: bool = Field(description="Whether a difference speaks of one training sample only.")
    differing_inputs: list[str] = Field(description="The fields in which the requests differ.")
    ranked_by: str | None = Field(description="The metric of the ranking.")
    ranking: list[str] | None = Field(description="The ids, lowest risk first. Null unless they are comparable.")
    differences: list[Difference] = Field(description="One for each run but the first, if they are comparable.")
    runs: list[ComparedRun] = Field(description="The runs, in the order asked.")
    notes: list[str] = Field(description="What needs saying about this comparison.")


def compare(runs: Sequence[FinishedRun]) -> Comparison:
    # Pictures are the bulk of the evidence, and are not needed here.
    evidence = [Evidence.model_validate(run.evidence | {"pictures": []}) for run in runs]
    subjects = [each.subject for each in evidence]
    apart = sorted({key for each in subjects for key in each if len({other.get(key) for other in subjects}) > 1})
    comparable = not apart
    paired = comparable and len({each.pairing for each in evidence}) == 1
    conditional = any(each.conditional for each in evidence)
    ranked_by = ranking_metric(*(run.result["metrics"] for run in runs)) if comparable else None
    if apart:
        notes = [f"The runs differ in their {listing(apart)}, so their risks measure different things."]
        notes += [DROPPED] * (len({run.result.get("sample", {}).get("dropped") for run in runs} - {None}) > 1)
    else:
        notes = [UNPAIRED] * (not paired) + [CONDITIONAL] * conditional
        notes += [CHOSEN] * any("sweep" in run.result for run in runs)
    inputs = list(_differing("", [{k: v for k, v in run.request.items() if k not in _NOT_INPUTS} for run in runs]))
    others = zip(runs[1:], evidence[1:], strict=True)
    return Comparison(
        comparable=comparable,
        paired=paired,
        conditional_on_sample=conditional,
        differing_inputs=list(dict.fromkeys(pointer.split("/")[1] for pointer, _ in inputs)),
        ranked_by=ranked_by,
        ranking=[run.id for run in sorted(runs, key=lambda run: _risk(run, ranked_by))] if ranked_by else None,
        differences=[_difference(*other, runs[0], evidence[0]) for other in others] if comparable else [],
        runs=[
            ComparedRun(
                id=run.id,
                name=run.name,
                inputs={pointer: _brief(values[index]) for pointer, values in inputs},
                metrics=run.result["metrics"],
            )
            for index, run in enumerate(runs)
        ],
        notes=notes,
    )


def _risk(run: FinishedRun, metric: str) -> float:
    value = run.result["metrics"][metric]["value"]
    return np.inf if value is None else value


def _differing(pointer: str, values: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    if all(value == values[0] for value in values):
        return
    if not all(isinstance(value, dict) for value in values):
        yield pointer, values
        return
    for key in dict.fromkeys(key for value in values for key in value):
        yield from _differing(pointer + pointer_to(key), [value.get(key) for value in values])


def _brief(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _brief(each) for key, each in value.items()}
    return f"({len(value):,} items)" if isinstance(value, list) and len(value) > _MOST_LISTED_VALUES else value


def _difference(run: FinishedRun, evidence: Evidence, baseline: FinishedRun, base: Evidence) -> Difference:
    paired = evidence.pairing == base.pairing
    ours, theirs = run.result["metrics"], baseline.result["metrics"]
    metrics = {
        name: _minus(ours[name], theirs[name], (evidence.errors[name], base.errors[name]), paired)
        for name in ours
        if name in theirs
    }
    points = None
    name, other = ranking_metric(ours), ranking_metric(theirs)
    if evidence.curve and base.curve and name and name == other and run.request["sweep"] == baseline.request["sweep"]:
        points = []
        for index, (point, base_point) in enumerate(
            zip(run.result["sweep"]["points"], baseline.result["sweep"]["points"], strict=True)
        ):
            errors = evidence.curve.at(index), base.curve.at(index)
            difference = _minus(point["metrics"][name], base_point["metrics"][name], errors, paired)
            points.append(PointDifference(value=point["value"], metrics={name: difference}))
    return Difference(run=run.id, paired=paired, metrics=metrics, points=points)


def _minus(ours: Estimate, theirs: Estimate, errors: tuple[Errors, Errors], paired: bool) -> Estimate:
    """With the paired error where the two share their groups or their rows, and else as if they were independent."""
    method = weakest(ours["method"], theirs["method"])
    doubt = next((each.get("note", "") for each in (ours, theirs) if each["std_error"] is None), "")
    if ours["value"] is None or theirs["value"] is None:
        return estimate(None, None, method, doubt)
    value = ours["value"] - theirs["value"]
    if ours["std_error"] is None or theirs["std_error"] is None:
        return estimate(value, None, method, doubt)
    if not (paired or method == "resampling") or len(errors[0].deviations) != len(errors[1].deviations):
        return estimate(value, float(np.hypot(ours["std_error"], theirs["std_error"])), method)
    shown = spread(errors[0].deviations - errors[1].deviations, method) * max(float(each.widening) for each in errors)
    return estimate(value, float(np.hypot(shown, np.hypot(errors[0].floor, errors[1].floor))), method)
