"""What a result shows, in plain words. A claim is made only where it holds by more than two standard errors."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from truerisk.reports.figures.comparison import Compared
from truerisk.reports.rounding import plain, written
from truerisk.reports.view import RunView, in_a_sentence, metric_title

Estimate = Mapping[str, Any]

_MOST_NAMED = 5


def exceeds(larger: Estimate, smaller: Estimate, factor: float = 1) -> bool:
    """Whether one is more than `factor` times the other, beyond rounding and however their errors are correlated."""
    if any(each[part] is None for each in (larger, smaller) for part in ("value", "std_error")):
        return False
    doubt = 2 * (larger["std_error"] + factor * smaller["std_error"]) + 1e-9 * abs(larger["value"]) + 1e-20
    return larger["value"] - factor * smaller["value"] > doubt


def about_run(run: RunView) -> list[str]:
    tell = {"bayes_error": _bayes, "interpolation": _interpolation, "inference": _inference, "unsupervised": _structure}
    return [*_sweep(run), *tell.get(run.analysis, _risks)(run)]


def _sweep(run: RunView) -> Iterator[str]:
    if not run.sweep:
        return
    points, metric = run.sweep["points"], run.sweep["best_by"]
    if run.sweep["best"] is None or len(points) == 1:
        yield f"The numbers below are for the sweep's last value, {run.setting()}."
        return
    title, best = in_a_sentence(metric_title(metric)), run.metrics
    yield f"Of the {len(points):,} values tried, {run.setting()} has the lowest {title}. The numbers below are for it."
    if run.analysis == "unsupervised":
        yield "More clusters or components nearly always lower this risk, so look for where the curve flattens."
    elif run.larger_is is not None:
        ordered = sorted(
            range(len(points)), key=lambda at: points[at]["value"], reverse=run.larger_is == "less flexible"
        )
        for at, beside, end in ((ordered[0], ordered[1], "least"), (ordered[-1], ordered[-2], "most")):
            there = points[at]["metrics"]
            if run.evidence.headline == at and exceeds(points[beside]["metrics"][metric], best[metric]):
                yield f"That is the {end} flexible value tried: the sweep ends before the risk turns up."
            elif exceeds(there[metric], best[metric]):
                lead = f"At the {end} flexible value, {run.setting(at)}, the {title} rises to {written(there[metric])}"
                yield lead + _diagnosis(there.get("empirical_risk"), best.get("empirical_risk"), end)
    else:
        yield from _worst(run, metric)
    if (simplest := run.sweep.get("one_se")) not in (None, run.sweep["best"]):
        setting = f"{run.sweep['parameter']} = {plain(simplest)}"
        yield f"The least flexible value within one standard error of the best is {setting}."


def _worst(run: RunView, metric: str) -> Iterator[str]:
    """For a parameter that is no measure of flexibility."""
    points = [point["metrics"] for point in run.sweep["points"]]
    at = max(range(len(points)), key=lambda at: points[at][metric]["value"] or 0)
    if exceeds(points[at][metric], run.metrics[metric]):
        lead = f"At {run.setting(at)} the {in_a_sentence(metric_title(metric))} rises to {written(points[at][metric])}"
        training = points[at].get("empirical_risk")
        yield f"{lead}, with a training risk of {written(training)}." if training else f"{lead}."


def _diagnosis(training: Estimate | None, best_training: Estimate | None, end: str) -> str:
    if training and best_training and end == "most" and exceeds(best_training, training):
        return f" while the training risk falls to {written(training)}: it overfits."
    if training and best_training and end == "least" and exceeds(training, best_training):
        return f" and the training risk to {written(training)}: it underfits."
    return "."


def _risks(run: RunView) -> Iterator[str]:
    metrics = run.metrics
    training, true = metrics.get("empirical_risk"), metrics.get("population_risk")
    averaged = run.analysis == "bias_variance"
    if true and training:
        whose = f"On average over {run.result['replicates']:,} training samples" if averaged else "For this one fit"
        yield f"{whose}, the true risk is {written(true)} and the training risk is {written(training)}."
        if averaged and true["std_error"] is None and metrics["median_risk"]["value"] is not None:
            median = written(metrics["median_risk"])
            yield f"That average has no honest error bar. The true risk of a typical fit, the median, is {median}."
        yield from _floor(run, true, training)
    elif training:
        yield f"The training risk is {written(training)}. There is no population, so the true risk is unknown."
    for name, rows in (("cv_risk", "Judged on held-out folds"), ("test_risk", "On rows that the fit never saw")):
        if held_out := metrics.get(name):
            flattering = ", so the training risk flatters the fit" if training and exceeds(held_out, training) else ""
            yield f"{rows}, the risk is {written(held_out)}{flattering}."
    if run.result.get("interpolates"):
        yield "The fit makes no error on its training rows, which says nothing about new ones."
    if averaged:
        yield from _terms(run)


def _floor(run: RunView, true: Estimate, training: Estimate) -> Iterator[str]:
    floor, excess = run.metrics["irreducible_error"], run.metrics["reducible_error"]
    lead = f"No predictor does better than the {in_a_sentence(run.title_of('irreducible_error'))}, {written(floor)}"
    yield f"{lead}; {'this one reaches it' if excess['value'] == 0 else f'the excess over it is {written(excess)}'}."
    # A sweep's best value is judged against the other values instead.
    if not run.learns or run.sweep.get("best") is not None or not exceeds(true, floor, 1.25):
        return
    if exceeds(floor, training, 1.25):
        yield "The training risk is well below that, so the fit partly follows its rows' noise: a sign of overfitting."
    elif exceeds(training, floor, 1.25) and not exceeds(true, training, 1.25):
        yield "Even the training risk is well above that: a sign of underfitting."


def _terms(run: RunView) -> Iterator[str]:
    names = [name for name in run.metrics if name.startswith(("bias_s", "bias_e"))]
    names += [name for name in ("variance", "variance_effect") if name in run.metrics]
    (bias, variance), titles = (
        (run.metrics[name] for name in names),
        [in_a_sentence(metric_title(name)) for name in names],
    )
    verdict = ""
    if names[0] != "bias_squared_plus_noise" and run.learns:
        if exceeds(bias, variance, 2):
            verdict = " Bias dominates: the fits agree with each other more than with the truth."
        elif exceeds(variance, bias, 2):
            verdict = " Variance dominates: the fit changes from sample to sample, but is near the truth on the whole."
    yield f"The {titles[0]} is {written(bias)}, and the {titles[1]} is {written(variance)}.{verdict}"


def _bayes(run: RunView) -> Iterator[str]:
    metrics = {name: written(each) for name, each in run.metrics.items()}
    if "bayes_error" in metrics:
        yield f"No classifier has an error rate below {metrics['bayes_error']} on this population."
        yield f"As the sample grows, the error rate of 1-NN tends to {metrics['nearest_neighbor_limit']}."
    if "bayes_error_lower" in metrics:
        bounds = f"{metrics['bayes_error_lower']} and {metrics['bayes_error_upper']}"
        yield f"From the sample alone, the large-sample bounds on the Bayes error rate are {bounds}."


def _interpolation(run: RunView) -> Iterator[str]:
    metrics = {name: written(each) for name, each in run.metrics.items()}
    yield f"Every p + t·g has training risk 0. The true risk of p itself, at t = 0, is {metrics['c']}."
    if not run.result["unbounded"]:
        yield "The sample covers the whole support, so every t has that same risk."
        return
    yield f"The lowest true risk among them is {metrics['minimum_risk']}, at t = {metrics['best_t']}."
    yield "There is no highest: a training risk of 0 puts no limit on the true risk."
    if "target_t" in metrics:
        yield f"The risk reaches {plain(run.request['target_risk'])} from t = {metrics['target_t']} on."


def _inference(run: RunView) -> Iterator[str]:
    if (share := run.metrics.get("r_squared")) and share["value"] is not None:
        kind = "an R²" if run.request["loss"] == "squared" else "a pseudo-R²"
        yield f"On its training rows the fit has {kind} of {plain(share['value'], 3)}."
    tested = [
        each for each in run.result.get("coefficients") or () if each.get("interval") and each["name"] != "intercept"
    ]
    if tested:
        clear = [each["name"] for each in tested if None not in each["interval"] and math.prod(each["interval"]) > 0]
        named = f"{_named(list(dict.fromkeys(clear)))} ({len(clear):,} of {len(tested):,})" if clear else "none"
        yield f"Coefficients whose 95% interval leaves out 0, the intercept aside: {named}."
        yield "A coefficient holds the other features fixed, and shows association, not cause."
    known = [each for each in run.result.get("importance") or () if each["increase"]["value"] is not None]
    most = max(known, key=lambda each: each["increase"]["value"], default=None)
    negligible = {"value": 1e-9 * (run.metrics["empirical_risk"]["value"] or 0), "std_error": 0}
    if most and exceeds(most["increase"], negligible):
        yield f"Shuffling {most['name']} raises the risk the most, by {written(most['increase'])}."


def _structure(run: RunView) -> Iterator[str]:
    if clusters := run.result.get("clusters"):
        sizes = clusters["sizes"]
        yield f"The rows in each cluster: {_named([f'{size:,}' for size in sizes])}."
    if (components := run.result.get("components")) and all(each["variance_share"] is not None for each in components):
        share = sum(each["variance_share"] for each in components)
        kept = "The one component holds" if len(components) == 1 else f"The {len(components):,} components hold"
        yield f"{kept} {share:.1%} of the variance."
    to = "its cluster's centre" if clusters else "its reconstruction"
    true = f", and {written(risk)} in the population" if (risk := run.metrics.get("population_risk")) else ""
    training = written(run.metrics["empirical_risk"])
    yield f"The mean squared distance from a row to {to} is {training} in the sample{true}."
    if agreement := run.metrics.get("adjusted_rand_index"):
        yield f"Agreement with the known classes is {written(agreement)}, where 1 is perfect and 0 is chance."


def _named(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED))


def about_comparison(compared: Compared) -> Iterator[str]:
    comparison, metric = compared.comparison, compared.metric
    if not comparison.comparable or metric is None:
        yield "These runs are shown side by side, and are not ranked."
        return
    title = in_a_sentence(metric_title(metric))
    for number, difference in enumerate(comparison.differences, 2):
        estimate = difference.metrics[metric]
        value, error = estimate["value"], estimate["std_error"]
        scale = abs(compared.views[0].metrics[metric]["value"] or 0)
        if value is None or error is None:
            yield f"The difference in {title} between run {number} and run 1 has no honest error bar."
        elif abs(value) <= 1e-9 * scale:
            yield f"Run {number} and run 1 have the same {title}."
        else:
            size = written({"value": abs(value), "std_error": error})
            lead = f"Run {number}'s {title} is {'higher' if value > 0 else 'lower'} than run 1's by {size}"
            yield f"{lead}: {_verdict(abs(value), error, estimate['method'])}."


def _verdict(size: float, error: float, method: str) -> str:
    if error == 0:
        return "the difference is exact"
    if size <= 2 * error:
        return "that is within two standard errors, so these runs do not show a difference"
    if method == "resampling":
        return "that is over two standard errors, though an error from held-out rows is only a rough guide"
    return "that is over two standard errors, so it is unlikely to be numerical error"
