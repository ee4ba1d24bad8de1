"""What surrounds a run: the client, the command line, comparisons, lists, figures and pages."""

import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable

import httpx
import numpy as np
from matplotlib.figure import Figure

from benchmarks.server import SINE, environment, running
from benchmarks.timing import Json, duration, header, median_seconds, post, row, times
from truerisk.client import Client

# What a user would write in place of `truerisk run`.
SCRIPT = """
import numpy as np
from sklearn.neighbors import NearestNeighbors
rng, grid, risks = np.random.default_rng(), np.linspace(0, 1, 2000)[:, None], 0
for _ in range(200):
    x = rng.random((200, 1))
    y = np.sin(2 * np.pi * x[:, 0]) + 0.3 * rng.normal(size=200)
    near = NearestNeighbors(n_neighbors={values}).fit(x).kneighbors(np.vstack([grid, x]), return_distance=False)
    risks += np.square((y[near].cumsum(1) / np.arange(1, {values} + 1))[:2000] - np.sin(2 * np.pi * grid)).mean(0)
print(risks / 200)
"""
SWEEP_LENGTHS = (7, 190)


def _body(values: int, seed: int = 0) -> Json:
    sweep = {"parameter": "k", "values": list(range(1, values + 1))}
    request = {"analysis": "bias_variance", "population": SINE, "estimator": {"kind": "knn"}, "sample": {"n": 200}}
    return request | {"sweep": sweep, "seed": seed}


def _plot(run: Json, form: str) -> None:
    """The risk curve as a plain matplotlib script would draw it."""
    points = run["result"]["sweep"]["points"]
    axes = Figure(layout="tight").subplots()
    x = 1 / np.array([point["value"] for point in points])
    for name in ("population_risk", "empirical_risk", "irreducible_error"):
        value, error = np.array([[point["metrics"][name][key] for key in ("value", "std_error")] for point in points]).T
        axes.plot(x, value, label=name)
        axes.fill_between(x, value - 2 * error, value + 2 * error, alpha=0.2)
    axes.set(xscale="log", xlabel="1/k", ylabel="Risk", title="Risk against flexibility")
    axes.legend()
    axes.figure.savefig(io.BytesIO(), format=form, dpi=200)


def _jobs(http: httpx.Client, client: Client, folder: str, values: int) -> dict[str, list[Callable[[int], object]]]:
    """Each of our jobs, then its peer if it has one. Every figure is drawn anew, for a run of its own."""
    runs = [post(http, _body(values, seed)) for seed in range(12)]
    settings = environment(database_url=f"sqlite:///{folder}/embedded.db")

    def get(path: str, **parameters: object) -> None:
        http.get(path, params=parameters).raise_for_status()

    def of_next_run(suffix: str) -> Callable[[int], object]:
        links = (f"{run['links']['self']}/{suffix}" for run in runs)
        return lambda _: get(next(links))

    def python(*arguments: str, given: str = "") -> None:
        subprocess.run(
            [sys.executable, *arguments], input=given.encode(), env=settings, capture_output=True, check=True
        )

    def command(*options: str) -> Callable[[int], object]:
        return lambda seed: python("-m", "truerisk", "run", "-", *options, given=json.dumps(_body(values, seed)))

    def script(_: int) -> None:
        python("-c", SCRIPT.format(values=values))

    get(runs[-1]["links"]["figures"]["risk_curve"])
    return {
        "A run over HTTP": [lambda seed: post(http, _body(values, seed))],
        "The same through the client": [lambda seed: client.run(_body(values, seed))],
        "`truerisk run --url`, against a script": [command("--url", str(http.base_url)), script],
        "`truerisk run` with no server": [command(), script],
        "Fetching a run": [lambda _: get(runs[0]["links"]["self"])],
        "Listing runs": [lambda _: get("/v1/runs")],
        "Comparing two runs": [lambda _: get("/v1/comparison", run=[run["id"] for run in runs[:2]])],
        "Comparing twelve": [lambda _: get("/v1/comparison", run=[run["id"] for run in runs])],
        "A new SVG, against matplotlib": [of_next_run("figures/risk_curve.svg"), lambda _: _plot(runs[0], "svg")],
        "A new PNG": [of_next_run("figures/risk_curve.png"), lambda _: _plot(runs[0], "png")],
        "A figure again": [lambda _: get(runs[-1]["links"]["figures"]["risk_curve"])],
        "The CSV": [of_next_run("result.csv")],
        "The report": [of_next_run("report")],
    }


def main() -> None:
    header("Job", *(title for values in SWEEP_LENGTHS for title in (f"k = 1…{values}", "Faster by")))
    table: dict[str, list[str]] = {}
    with running(workers=2) as server, server.client() as http, Client(server.url) as client:
        for values in SWEEP_LENGTHS:
            with tempfile.TemporaryDirectory() as folder:
                for title, jobs in _jobs(http, client, folder, values).items():
                    ours, *peer = (median_seconds(job, budget=4) for job in jobs)
                    table.setdefault(title, []).extend([duration(ours), times(peer[0] / ours) if peer else ""])
    for title, cells in table.items():
        row([title, *cells])


if __name__ == "__main__":
    main()
