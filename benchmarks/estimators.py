"""Every estimator in every analysis, with no sweep, beside a careful user's script on two processes."""

import sys
import warnings
from collections.abc import Callable
from itertools import product
from typing import Any

import httpx
import numpy as np
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.model_selection import KFold

from benchmarks import peers
from benchmarks.models import AWKWARD_TREES, SUPERVISED, UNSUPERVISED, Rival
from benchmarks.server import running
from benchmarks.timing import Json, duration, header, median_seconds, post, request_seconds, row, times

# The service's default for one fit, which the peer needs too for a like accuracy.
RISK_POINTS = {1: 10_240, 6: 40_960}
FEWEST_POINTS = 320
REPLICATES = 20
SHUFFLES = 5
SIZES = ("small", "large")

# A request, and the peer's job for a seed.
Pair = tuple[Json, Callable[[int], object]]


def _loss(model: Any, x: Any, y: Any) -> float:
    return float(np.mean(np.square(model.predict(x) - y)))


def _risk(rival: Rival, n: int, client: httpx.Client) -> Pair:
    population = peers.parse_population(rival.population)

    def job(seed: int) -> object:
        data = peers.rows(population, n, seed)
        model = clone(rival.model).fit(*data)
        return _loss(model, *data), _loss(model, *peers.unseen_rows(population, seed, RISK_POINTS[population.width]))

    return {"analysis": "risk", "population": rival.population, "sample": {"n": n}}, job


def _equal_error(rival: Rival, n: int, client: httpx.Client) -> Pair:
    """`risk` on the fewest integration points whose standard error is within the script's."""
    (body, job), population = _risk(rival, n, client), peers.parse_population(rival.population)
    x, y = peers.unseen_rows(population, 0, most := RISK_POINTS[population.width])
    losses = np.square(clone(rival.model).fit(*peers.rows(population, n, 0)).predict(x) - y)
    points, body = FEWEST_POINTS, body | {"estimator": rival.estimator}
    while points < most:
        error = post(client, body | {"integration_points": points})["result"]["metrics"]["population_risk"]["std_error"]
        if error is not None and error <= losses.std() / most**0.5:
            break
        points *= 2
    return body | {"integration_points": points}, job


def _bias_variance(rival: Rival, n: int, client: httpx.Client) -> Pair:
    population = peers.parse_population(rival.population)
    replicates = REPLICATES if n == rival.large else 3 * REPLICATES

    def job(seed: int) -> object:
        points, _ = peers.unseen_rows(population, seed)

        def fit(replicate: int) -> object:
            data = peers.rows(population, n, seed, replicate)
            model = clone(rival.model).fit(*data)
            return _loss(model, *data), model.predict(points)

        return peers.on_two_processes(fit, range(replicates))

    return {
        "analysis": "bias_variance",
        "population": rival.population,
        "sample": {"n": n},
        "replicates": replicates,
    }, job


def _uploaded(rival: Rival, n: int, client: httpx.Client) -> tuple[peers.Rows, Json]:
    population = peers.parse_population(rival.population)
    data = peers.rows(population, n, 0)
    return data, peers.upload(client, data, population.layout.classes is not None)


def _cross_validation(rival: Rival, n: int, client: httpx.Client) -> Pair:
    (x, y), sample = _uploaded(rival, n, client)

    def fit(split: Any) -> float:
        return _loss(clone(rival.model).fit(x[split[0]], y[split[0]]), x[split[1]], y[split[1]])

    def job(seed: int) -> object:
        return peers.on_two_processes(fit, [*KFold(10, shuffle=True, random_state=seed).split(x), (slice(None),) * 2])

    return {"analysis": "cross_validation", "sample": sample}, job


def _inference(rival: Rival, n: int, client: httpx.Client) -> Pair:
    (x, y), sample = _uploaded(rival, n, client)

    def importance(split: Any) -> object:
        model = clone(rival.model).fit(x[split[0]], y[split[0]])
        if isinstance(split[1], slice):
            return _loss(model, x, y)
        return permutation_importance(model, x[split[1]], y[split[1]], scoring=_loss, n_repeats=SHUFFLES)

    def job(seed: int) -> object:
        splits = KFold(5, shuffle=True, random_state=seed).split(x)
        return peers.on_two_processes(importance, [*splits, (slice(None),) * 2])

    return {"analysis": "inference", "sample": sample}, job


def _unsupervised(rival: Rival, n: int, client: httpx.Client) -> Pair:
    (x, _), sample = _uploaded(rival, n, client)
    return {"analysis": "unsupervised", "sample": sample}, lambda _: clone(rival.model).fit(x)


def _table(client: httpx.Client, rivals: list[Rival], columns: list[tuple[Callable[..., Pair], str]]) -> None:
    names = (f"`{analysis.__name__[1:]}`, {size}" for analysis, size in columns)
    header("Estimator", "Large n", *(name.replace("`equal_error`", "`risk` at equal error") for name in names))
    for rival in rivals:
        cells = []
        for analysis, size in columns:
            body, job = analysis(rival, getattr(rival, size), client)
            ours = request_seconds(client, body | {"estimator": rival.estimator}, 15, 0.5)
            cells.append(f"{times(median_seconds(job, 15, 0.5) / ours)} ({duration(ours)})")
        row([f"`{rival.kind}`{rival.remark}", f"{rival.large:,}", *cells])
    print()


def main(*only: str) -> None:
    peers.warm_up()
    supervised = [(_equal_error, "small"), *product([_risk, _bias_variance, _cross_validation, _inference], SIZES)]
    tables = [
        (SUPERVISED, supervised),
        (AWKWARD_TREES, [*product([_risk, _bias_variance], SIZES)]),
        (UNSUPERVISED, [*product([_unsupervised], SIZES)]),
    ]
    with (
        running(workers=peers.PROCESSES) as server,
        server.client() as client,
        warnings.catch_warnings(action="ignore"),
    ):
        for rivals, columns in tables:
            _table(client, [rival for rival in rivals if not only or rival.kind in only], columns)
        trivial = {"analysis": "risk", "estimator": {"kind": "constant"}, "sample": {"rows": [{"x": 0, "y": 0}]}}
        print(f"The fixed cost of a request is {duration(request_seconds(client, trivial, 99))}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
