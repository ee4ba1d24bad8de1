"""Drawing a risk curve, against the same figure from a plain pyplot script. Both run in this process."""

import io
from functools import partial

import numpy as np
from matplotlib import pyplot

from benchmarks.in_process import finish
from benchmarks.server import SINE
from benchmarks.timing import duration, header, median_seconds, row, times
from truerisk.core.study import FinishedRun
from truerisk.reports.figures import Format, figures_of, rendered
from truerisk.reports.view import RunView

REQUEST = {
    "analysis": "bias_variance",
    "population": SINE,
    "estimator": {"kind": "knn"},
    "sample": {"n": 200},
    "sweep": {"parameter": "k", "values": list(range(1, 101))},
}


def _ours(run: FinishedRun, format: Format, _: int) -> None:
    rendered(figures_of(RunView.of(run))["risk_curve"](), format)


def _plain(run: FinishedRun, format: Format, _: int) -> None:
    sweep = run.result["sweep"]
    x = [1 / point["value"] for point in sweep["points"]]
    figure, axes = pyplot.subplots(figsize=(640 / 72, 441 / 72), dpi=144)
    for name in ("irreducible_error", "empirical_risk", "population_risk"):
        estimates = [point["metrics"][name] for point in sweep["points"]]
        value, error = np.array([(each["value"], each["std_error"]) for each in estimates]).T
        axes.plot(x, value, label=name)
        axes.fill_between(x, value - 2 * error, value + 2 * error, alpha=0.2)
    axes.axvline(1 / sweep["best"], linestyle=":", label="best")
    axes.set(xscale="log", xlabel="1/k", ylabel="Mean squared error", title="Risk against k")
    axes.grid()
    axes.legend()
    figure.tight_layout()
    figure.savefig(io.BytesIO(), format=format)
    pyplot.close(figure)


def main() -> None:
    pyplot.switch_backend("agg")
    run = finish(REQUEST)
    header("Risk curve of 100 points", "truerisk", "pyplot script", "Speed-up")
    for format in ("svg", "png"):
        ours, plain = (median_seconds(partial(draw, run, format), 15, 5) for draw in (_ours, _plain))
        row([format.upper(), duration(ours), duration(plain), times(plain / ours)])
