"""Timing requests and their peers, and printing the tables."""

import statistics
import time
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any, TypeVar

import httpx

T = TypeVar("T")
Json = dict[str, Any]

_fresh_seeds = count(1)


def timed(job: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    answer = job()
    return time.perf_counter() - start, answer


def median_seconds(job: Callable[[int], object], most: int = 9, budget: float = 1.5) -> float:
    """The median over fresh seeds: `most` of them, or as many as start within `budget` seconds."""
    times: list[float] = []
    while len(times) < most and sum(times) < budget:
        times.append(timed(lambda: job(next(_fresh_seeds)))[0])
    return statistics.median(times)


def post(client: httpx.Client, body: Json) -> Json:
    """The run, once it has succeeded."""
    wait = {"Prefer": "wait=60"}
    run = client.post("/v1/runs", json=body, headers=wait).json()
    while run["status"] in ("queued", "running"):
        run = client.get(run["links"]["self"], headers=wait).json()
    if run["status"] != "succeeded":
        raise RuntimeError(run.get("error") or run)
    return run


def request_seconds(client: httpx.Client, body: Json, most: int = 9, budget: float = 1.5) -> float:
    return median_seconds(lambda seed: post(client, body | {"seed": seed}), most, budget)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 9.95 else f"{ratio:.1f}×"


def header(*titles: str) -> None:
    row(titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
