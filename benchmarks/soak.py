"""Mixed runs on two replicas and two workers, while a process is killed every few seconds.

It passes if no accepted run is lost, failed or stored twice, every result equals that of an undisturbed server,
and memory stays flat. Run as `python -m benchmarks.soak [--runs N]`; it needs Linux and Postgres's programs.
"""

import os
import random
import signal
import statistics
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import typer

from benchmarks.postgres import cluster, free_port
from benchmarks.server import SINE, Node, Server, running, until

CLIENTS = 8
SEEDS = 5
MOST_GROWTH = 1.15
SETTINGS = {"workers": 1, "lease_seconds": 3}

TWO_CLASSES = {
    "kind": "mixture",
    "components": [
        {"class": "a", "weight": 1, "mean": [0, 0], "covariance": 1},
        {"class": "b", "weight": 1, "mean": [1, 1], "covariance": 1},
    ],
}
ON_SINE = {"population": SINE, "sample": {"n": 100}}
K_SWEEP = {"estimator": {"kind": "knn"}, "sweep": {"parameter": "k", "values": list(range(1, 51))}}
# Each kind of request, and how often it comes.
MIX = [
    ({"analysis": "risk", "estimator": {"kind": "polynomial", "degree": 5}} | ON_SINE, 40),
    ({"analysis": "bayes_error", "population": TWO_CLASSES}, 10),
    ({"analysis": "risk", "population": TWO_CLASSES, "sample": {"n": 100}} | K_SWEEP, 15),
    ({"analysis": "cross_validation"} | ON_SINE | K_SWEEP, 15),
    ({"analysis": "bias_variance"} | ON_SINE | K_SWEEP, 18),
    ({"analysis": "bias_variance", "replicates": 5_000} | ON_SINE | K_SWEEP, 2),
]


class Deployment:
    """Replica 0 and worker 0 lose only compute processes, so that their memory can be followed to the end."""

    def __init__(self, database_url: str) -> None:
        ports = [free_port(), free_port()]
        self.urls = [f"http://127.0.0.1:{port}" for port in ports]
        self._starts = [
            *(lambda port=port: Server(port=port, database_url=database_url, **SETTINGS) for port in ports),
            *[lambda: Node("worker", database_url=database_url, **SETTINGS)] * 2,
        ]
        self.nodes = [start() for start in self._starts]
        self.kills: Counter[str] = Counter()
        self.memory: list[tuple[float, float]] = []
        self.left_behind = 0

    def harass(self, stop: threading.Event, interval: float) -> None:
        chance = random.Random(0)
        while not stop.wait(interval):
            if chance.random() < 0.5:
                index = chance.choice([1, 3])
                node = self.nodes[index].ready()
                node.process.kill()
                node.process.wait()
                with suppress(TimeoutError):
                    until(lambda: not node.members(), 10)  # noqa: B023
                self.left_behind += len(node.members())
                node.stop()
                self.nodes[index] = self._starts[index]()
                self.kills["replicas" if index == 1 else "workers"] += 1
            elif victims := [member for node in self.nodes for member in node.compute_processes()]:
                with suppress(ProcessLookupError):
                    os.kill(chance.choice(victims).pid, signal.SIGKILL)
                    self.kills["compute processes"] += 1
            self.memory.append((_own_mb(self.nodes[0]), _own_mb(self.nodes[2])))


def _own_mb(node: Node) -> float:
    return next(member.resident_mb for member in node.members() if member.pid == node.process.pid)


def finish(client: httpx.Client, urls: list[str], number: int, request: dict) -> dict:
    """Post a run and wait for it as a careful backend would: on any failure, retry on another replica."""
    chance, run, deadline = random.Random(number), None, time.monotonic() + 300
    headers = {"Idempotency-Key": str(number), "Prefer": chance.choice(["wait=5", "wait=5", "respond-async"])}
    while run is None or run["finished_at"] is None:
        if time.monotonic() > deadline:
            return {"id": None, "status": "stuck"}
        try:
            if run is None:
                answer = client.post(f"{chance.choice(urls)}/v1/runs", json=request, headers=headers)
            else:
                answer = client.get(chance.choice(urls) + run["links"]["self"], headers={"Prefer": "wait=5"})
        except httpx.TransportError:
            continue
        if answer.status_code == 404:
            return {"id": None, "status": "lost"}
        if answer.status_code != 503:
            run = answer.raise_for_status().json()
    return run


def stored_ids(client: httpx.Client, url: str) -> list[str]:
    ids, page = [], {"next_cursor": ""}
    while (cursor := page["next_cursor"]) is not None:
        page = client.get(f"{url}/v1/runs?limit=1000" + (cursor and f"&cursor={cursor}")).json()
        ids += [run["id"] for run in page["items"]]
    return ids


def soak(count: int, interval: float) -> bool:
    requests = [request | {"seed": seed} for request, _ in MIX for seed in range(SEEDS)]
    weights = [weight for _, weight in MIX for _ in range(SEEDS)]
    picks = random.Random(0).choices(range(len(requests)), weights, k=count)
    with running() as server, server.client() as client:
        expected = [finish(client, [server.url], n, request)["result"] for n, request in enumerate(requests)]
    stop = threading.Event()
    with (
        cluster() as postgres,
        httpx.Client(timeout=60, trust_env=False) as client,
        ThreadPoolExecutor(CLIENTS + 1) as pool,
    ):
        deployment = Deployment(postgres.create_database())
        try:
            for node in deployment.nodes:
                node.ready()
            began, harassing = time.monotonic(), pool.submit(deployment.harass, stop, interval)
            runs = list(pool.map(lambda n: finish(client, deployment.urls, n, requests[picks[n]]), range(count)))
            seconds = time.monotonic() - began
            stop.set()
            harassing.result()
            stored = stored_ids(client, deployment.urls[0])
        finally:
            stop.set()
            for node in deployment.nodes:
                node.stop()
    statuses = Counter(run["status"] for run in runs)
    faults = {
        "Lost or stuck": statuses["lost"] + statuses["stuck"],
        "Failed": statuses["failed"],
        "Changed": sum(
            r["status"] == "succeeded" and r["result"] != expected[p] for r, p in zip(runs, picks, strict=True)
        ),
        "Stored twice": max(0, len(stored) - count),
        "Processes left behind": deployment.left_behind,
    }
    print(f"| Measure | Value |\n|---|---|\n| Runs | {count:,} in {seconds:.0f} s |")
    print(f"| Killed | {', '.join(f'{n} {kind}' for kind, n in sorted(deployment.kills.items()))} |")
    print("\n".join(f"| {name} | {number} |" for name, number in faults.items()))
    is_flat = True
    for name, series in zip(("replica", "worker"), zip(*deployment.memory, strict=True), strict=False):
        quarter = max(1, len(series) // 4)
        early, late = statistics.median(series[quarter : 2 * quarter] or series), statistics.median(series[-quarter:])
        print(f"| Memory of a {name}, second and last quarter | {early:.0f} MB, {late:.0f} MB |")
        is_flat &= late <= MOST_GROWTH * early
    return is_flat and not any(faults.values())


def main(runs: int = 2_000, seconds_between_kills: float = 3) -> None:
    if not soak(runs, seconds_between_kills):
        sys.exit("The soak failed.")


if __name__ == "__main__":
    typer.run(main)
