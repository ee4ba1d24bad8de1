"""What the peers share: the service's own training samples as arrays, and two warm processes."""

import io
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import httpx
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from pydantic import TypeAdapter

from benchmarks.timing import Json
from truerisk.core.populations import Population
from truerisk.core.populations.base import BasePopulation
from truerisk.core.randomness import Stream

PROCESSES = 2
TEST_POINTS = 2000

Rows = tuple[np.ndarray, np.ndarray]
parse_population: Callable[[Json], BasePopulation] = TypeAdapter(Population).validate_python


def rows(population: BasePopulation, n: int, seed: int, replicate: int = 0, stream: Stream = Stream.SAMPLE) -> Rows:
    """Features, and numbers or class indices."""
    sample = population.draw(n, seed, [replicate], stream)
    y = sample.y[0]
    return np.ascontiguousarray(sample.x[0]), y[:, 0] if population.layout.classes is None else y.argmax(1)


def unseen_rows(population: BasePopulation, seed: int, n: int = TEST_POINTS) -> Rows:
    return rows(population, n, seed, stream=Stream.TEST_SAMPLE)


def upload(client: httpx.Client, data: Rows, classes: bool) -> Json:
    """The rows as a data set, and the `sample` that names it."""
    content = io.BytesIO()
    frame = (
        pd.DataFrame(data[0]).add_prefix("x").assign(y=np.char.add("c", data[1].astype(str)) if classes else data[1])
    )
    frame.to_csv(content, index=False)
    answer = client.post("/v1/datasets", files={"file": ("rows.csv", content.getvalue())}).raise_for_status()
    return {"dataset": answer.json()["id"], "target": "y"}


def _quietly(job: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    with warnings.catch_warnings(action="ignore"):
        return [job(item) for item in items]


def on_two_processes(job: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """One task for each process, which is joblib at its best. The results are not in order."""
    listed = list(items)
    shares = Parallel(PROCESSES)(delayed(_quietly)(job, listed[start::PROCESSES]) for start in range(PROCESSES))
    return [result for share in shares for result in share]


def warm_up() -> None:
    on_two_processes(lambda _: __import__("benchmarks.sweep_cases") and None, range(PROCESSES))
