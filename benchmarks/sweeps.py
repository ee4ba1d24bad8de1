"""Bias-variance sweeps over HTTP, beside a refit loop, mlxtend and a careful user's loop."""

import sys
import time
from dataclasses import replace

import httpx
import numpy as np
from mlxtend.evaluate import bias_variance_decomp

from benchmarks import peers
from benchmarks.server import running
from benchmarks.sweep_cases import CASES, Array, SweepCase
from benchmarks.timing import Json, duration, header, post, request_seconds, row, timed, times

REFERENCE_POINTS = 20 << 14
MOST_SEEDS = 41
MOST_TURNS = 5
TURNS_SECONDS = 8
ERROR_SEEDS = 3


def _body(case: SweepCase) -> Json:
    return {
        "analysis": "bias_variance",
        "population": case.population,
        "estimator": {"kind": case.kind},
        "sample": {"n": case.n},
        "replicates": case.replicates,
        "sweep": {"parameter": case.parameter, "values": list(case.values)},
    }


def _loop(case: SweepCase, replicates: int, careful: bool, seed: int = 0) -> Array:
    """The mean test risk at each value. Each fit predicts its training rows and the test points."""
    population = peers.parse_population(case.population)
    test_x, test_y = peers.unseen_rows(population, seed)

    def risks(replicate: int) -> Array:
        x, y = peers.rows(population, case.n, seed, replicate)
        points = np.vstack([x, test_x])
        if careful:
            predictions = case.careful(x, y, points, np.array(case.values))
        else:
            predictions = np.column_stack([case.model(value).fit(x, y).predict(points) for value in case.values])
        # With two classes, the squared loss is the 0-1 loss.
        return np.square(predictions - np.concatenate([y, test_y])[:, None])[case.n :].mean(0)

    return np.mean(peers.on_two_processes(risks, range(replicates)), axis=0)


def _refit_seconds(case: SweepCase) -> float:
    return timed(lambda: _loop(case, case.refitted, careful=False))[0] * case.replicates / case.refitted


def _side_by_side(client: httpx.Client, case: SweepCase) -> Array:
    """Our median seconds and the refit loop's, taken in turns, since a shared machine's speed drifts."""
    turns, began = [], time.monotonic()
    while len(turns) < MOST_TURNS and time.monotonic() - began < TURNS_SECONDS:
        turns.append([request_seconds(client, _body(case), MOST_SEEDS), _refit_seconds(case)])
    return np.median(turns, axis=0)


def _nearby(case: SweepCase) -> list[SweepCase]:
    """More rows raise our time more than the loop's, and a shorter sweep lowers the loop's more than ours."""
    quicker = replace(case, refitted=2 * -(-case.refitted // 4))
    return [replace(quicker, n=case.n * 3 // 2), replace(quicker, values=case.values[: len(case.values) * 3 // 4])]


def _mlxtend_seconds(case: SweepCase) -> float:
    population = peers.parse_population(case.population)
    data = (*peers.rows(population, case.n, 0), *peers.unseen_rows(population, 0))
    loss, rounds = "0-1_loss" if population.layout.classes else "mse", max(1, case.refitted // 2)
    seconds, _ = timed(
        lambda: peers.on_two_processes(
            lambda value: bias_variance_decomp(case.model(value), *data, loss=loss, num_rounds=rounds), case.values
        )
    )
    return seconds * case.replicates / rounds


def _risks(client: httpx.Client, body: Json) -> Array:
    """NaN where the mean does not settle."""
    risks = [point["metrics"]["population_risk"] for point in post(client, body)["result"]["sweep"]["points"]]
    return np.array([np.nan if risk["std_error"] is None else risk["value"] for risk in risks])


def _errors_and_careful_seconds(client: httpx.Client, case: SweepCase) -> tuple[float, float, float]:
    """Root mean square relative errors, against the same training samples integrated on far more points."""
    errors, seconds = [], []
    for seed in range(ERROR_SEEDS):
        body = _body(case) | {"seed": seed}
        reference = _risks(client, body | {"integration_points": REFERENCE_POINTS})
        spent, theirs = timed(lambda seed=seed: _loop(case, case.replicates, careful=True, seed=seed))
        errors.append([_risks(client, body) / reference - 1, theirs / reference - 1])
        seconds.append(spent)
    ours, peer = np.sqrt(np.nanmean(np.square(errors), axis=(0, 2)))
    return ours, peer, float(np.median(seconds))


def main(*only: str) -> None:
    peers.warm_up()
    header(
        "Sweep",
        "truerisk",
        "Refit loop",
        "Faster by",
        "Floor",
        "At 1.5 n",
        "First ¾ of the values",
        "mlxtend",
        "Careful loop",
        "Our error",
        "Theirs",
    )
    with running(workers=peers.PROCESSES) as server, server.client() as client:
        for case in CASES:
            if only and case.kind not in only:
                continue
            seconds, refit = _side_by_side(client, case)
            nearby = [_side_by_side(client, each) for each in _nearby(case)]
            ours, theirs, careful = _errors_and_careful_seconds(client, case)
            ratios = (
                refit / seconds,
                case.floor,
                *(each[1] / each[0] for each in nearby),
                _mlxtend_seconds(case) / seconds,
                careful / seconds,
            )
            row([case.title, duration(seconds), duration(refit), *map(times, ratios), f"{ours:.2%}", f"{theirs:.1%}"])


if __name__ == "__main__":
    main(*sys.argv[1:])
