"""A class at work: steady small runs, a large run beside them, a burst, and a full store.

Run as `python -m benchmarks.classroom [--postgres] [--seconds N] [--stored N]`.
"""

import asyncio
import json
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

import httpx
import numpy as np
import typer

from benchmarks.postgres import cluster, free_port
from benchmarks.server import KNN_SWEEP, SINE, Server, running, until
from truerisk.store import lifecycle, runs
from truerisk.store.database import Database
from truerisk.store.lifecycle import Ending, Plan, Ticket
from truerisk.store.tables import new_id, now

RATE = 50
BURST = 300
SMALL = {"analysis": "risk", "population": SINE, "estimator": {"kind": "polynomial", "degree": 5}, "sample": {"n": 50}}
LARGE = KNN_SWEEP | {"replicates": 10_000}
FILTERS = [
    "tag=course:a",
    "tag=course:a&tag=student:7",
    "tag=course:a&status=failed",
    "estimator=knn",
    "analysis=bias_variance&status=succeeded",
    "status=failed&status=cancelled",
]


def row(measure: str, value: str, baseline: str, ratio: float | None, target: str) -> None:
    print(f"| {measure} | {value} | {baseline} | {'' if ratio is None else f'{ratio:.2f}×'} | {target} |", flush=True)


def compare_ms(measure: str, value: float, name: str, baseline: float, most: float) -> None:
    row(measure, f"{value:.1f} ms", f"{name}: {baseline:.1f} ms", value / baseline, f"at most {most}×")


async def timed_post(port: int, seed: int, due: float) -> float:
    """Milliseconds from connecting until the whole answer. Raw HTTP keeps the client's own cost small."""
    await asyncio.sleep(due - time.perf_counter())
    body = json.dumps(SMALL | {"seed": seed})
    began = time.perf_counter()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = "POST /v1/runs HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json"
    writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    answer = await reader.read()
    elapsed = time.perf_counter() - began
    writer.close()
    if not answer.startswith(b"HTTP/1.1 201") or b'"status":"succeeded"' not in answer:
        raise RuntimeError(answer[:500])
    return 1000 * elapsed


def load(port: int, count: int, interval: float) -> list[float]:
    """Requests sent on schedule, whether or not the earlier ones have been answered."""

    async def send() -> list[float]:
        start, first = time.perf_counter() + 0.1, time.time_ns() // 1000 % 10**12
        return await asyncio.gather(*(timed_post(port, first + i, start + i * interval) for i in range(count)))

    return asyncio.run(asyncio.wait_for(send(), count * interval + 60))


def steady(port: int, seconds: float) -> np.ndarray:
    load(port, 20, 0.005)
    return np.percentile(load(port, round(RATE * seconds), 1 / RATE), [50, 95])


@contextmanager
def bare_route(database_url: str) -> Iterator[int]:
    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    port = free_port()
    with subprocess.Popen([sys.executable, "-m", "benchmarks.bare", database_url, str(port)]) as process:
        try:
            until(is_listening)
            yield port
        finally:
            process.terminate()


def latency(server: Server, bare: np.ndarray, seconds: float) -> None:
    port = httpx.URL(server.url).port or 0
    alone = steady(port, seconds)
    with server.client() as client:
        large = client.post("/v1/runs", json=LARGE | {"replicates": 500_000}, headers={"Prefer": "wait=1"})
        beside = steady(port, seconds)
        client.post(f"{large.headers['Location']}/cancel").raise_for_status()
    for index, (name, most) in enumerate((("p50", 4), ("p95", 8))):
        compare_ms(f"{RATE} small runs a second, {name}", alone[index], "bare route", bare[index], most)
        compare_ms(f"The same beside a large run, {name}", beside[index], "alone", alone[index], 2)
    burst = load(port, BURST, 0)
    row(f"{BURST} requests at once", f"{len(burst)} answered, the last in {max(burst):.0f} ms", "", None, "all")


def filled(server: Server, stored: int) -> dict[str, str]:
    """Store so many runs, and give paths to time. What filters look for is among the oldest, where a scan ends."""
    with server.client() as client, closing(Database(server.database_url)) as database:
        model = client.post("/v1/runs", json=SMALL).json()
        client.delete("/v1/runs", params={"created_after": "2000-01-01"})
        plan = Plan("risk", "polynomial", None, {"course": "a"}, None, frozenset(), 1, 0, json.dumps(model["request"]))
        texts = {"result": json.dumps(model["result"]), "metrics": json.dumps(model["result"]["metrics"])}
        success = Ending("succeeded", evidence="{}", **texts)

        def add(count: int, plan: Plan, ending: Ending) -> runs.StoredRun:
            with database.writing() as connection:
                for _ in range(count):
                    run = lifecycle.add_finished(connection, Ticket(new_id(now()), "default", now()), plan, ending)
            return run

        add(20, replace(plan, tags={"course": "a", "student": "7"}), success)
        add(20, replace(plan, analysis="bias_variance", estimator="knn"), success)
        add(20, plan, Ending("failed", "a reason"))
        old = add(40, plan, success)
        for start in range(100, stored, 2_000):
            add(min(2_000, stored - start), plan, success)
        if database.engine.dialect.name == "postgresql":
            # What autovacuum does within a minute.
            with database.reading() as connection:
                connection.exec_driver_sql("VACUUM ANALYZE")
    paths = {"fetch one": f"/v1/runs/{old.id}", "list": "/v1/runs?limit=10"}
    paths["list, from a deep cursor"] = f"/v1/runs?limit=10&cursor={old.id}"
    return paths | {f"list `{query}`": f"/v1/runs?limit=10&{query}" for query in FILTERS}


def full_store(small: Server, large: Server, stored: int) -> None:
    """The two servers are asked in turn, so that a change in the machine's load meets both."""

    def milliseconds(client: httpx.Client, path: str) -> float:
        return 1000 * client.get(path).raise_for_status().elapsed.total_seconds()

    few, many = filled(small, 100), filled(large, stored)
    with small.client() as first, large.client() as second:
        for name in few:
            times = np.median(
                [(milliseconds(first, few[name]), milliseconds(second, many[name])) for _ in range(200)], 0
            )
            compare_ms(f"{stored:,} stored runs: {name}", times[1], "with 100", times[0], 2)


def report(new_database: Callable[[], str], seconds: float, stored: int) -> None:
    print("| Measure | truerisk | Against | Ratio | Target |\n|---|---|---|---|---|")
    with bare_route(new_database()) as port:
        bare = steady(port, seconds)
    with running(new_database(), workers=2) as double:
        latency(double, bare, seconds)
        with running(new_database(), workers=1) as single:
            full_store(single, double, stored)


def main(postgres: bool = False, seconds: float = 10, stored: int = 100_000) -> None:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        on_postgres = postgres and stack.enter_context(cluster()).create_database
        report(on_postgres or (lambda: f"sqlite:///{folder}/{uuid.uuid4().hex}.db"), seconds, stored)


if __name__ == "__main__":
    typer.run(main)
