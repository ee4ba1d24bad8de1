"""How time and memory grow with each size of a request, and what a second worker gains."""

import re
from pathlib import Path

from benchmarks.classroom import LARGE
from benchmarks.postgres import cluster
from benchmarks.server import SINE, Server, running
from benchmarks.timing import Json, duration, header, request_seconds, row, times


def _linear(width: int) -> Json:
    features = [{"name": "x", "distribution": "normal", "count": width}]
    return SINE | {"features": features, "mean": {"coefficients": [1] * width}}


def _body(kind: str, n: int, population: Json = SINE, analysis: str = "bias_variance", **more: object) -> Json:
    return {"analysis": analysis, "population": population, "estimator": {"kind": kind}, "sample": {"n": n}, **more}


def _penalties(count: int) -> Json:
    return {"parameter": "alpha", "values": [100 * (i + 1) / count for i in range(count)]}


# What grows, its usual size, and the request at a size.
GROWTH = [
    ("n, KNN, 200 replicates", 500, lambda n: _body("knn", n)),
    ("n, one KNN fit in 3 features", 10_000, lambda n: _body("knn", n, _linear(3), "risk")),
    ("n, one least-squares fit in 10 features", 100_000, lambda n: _body("linear", n, _linear(10), "risk")),
    ("n, 10-fold least squares", 100_000, lambda n: _body("linear", n, _linear(10), "cross_validation")),
    ("Replicates, KNN", 2_000, lambda count: _body("knn", 100, replicates=count)),
    ("Replicates, least squares", 50_000, lambda count: _body("linear", 30, _linear(5), replicates=count)),
    ("Sweep length, ridge", 100, lambda count: _body("ridge", 100, _linear(20), sweep=_penalties(count))),
    ("Features, least squares at n = 1,000", 20, lambda width: _body("linear", 1000, _linear(width))),
]


def _peak_mb(server: Server) -> float:
    """The most that any compute process has held."""
    statuses = (Path(f"/proc/{member.pid}/status").read_text() for member in server.compute_processes())
    return max(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) for status in statuses) / 1024


def main() -> None:
    header("What grows", "From", "Time", "At ten times that", "Ratio", "Peak MB a process", "At ten times that")
    for title, size, body in GROWTH:
        with running(workers=2) as server, server.client() as client:
            (small, low), (large, high) = (
                (request_seconds(client, body(each), 3), _peak_mb(server)) for each in (size, 10 * size)
            )
        row([title, f"{size:,}", duration(small), duration(large), times(large / small), f"{low:.0f}", f"{high:.0f}"])
    print()
    header("A large run on", "One worker", "Two workers", "Faster by")
    with cluster() as postgres:
        for name, create_database in (("SQLite", lambda: None), ("Postgres", postgres.create_database)):
            seconds = []
            for workers in (1, 2):
                with running(create_database(), workers=workers) as server, server.client() as client:
                    seconds.append(request_seconds(client, LARGE, 3, 30))
            row([name, *map(duration, seconds), f"{seconds[0] / seconds[1]:.2f}×"])


if __name__ == "__main__":
    main()
