"""How often `value ± 2·std_error` holds a known truth, over many seeds."""

import sys
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from benchmarks.closed_forms import CASES, Case
from benchmarks.in_process import finish
from truerisk.core.comparison import compare

SEEDS = 400


@dataclass(frozen=True)
class Calibration:
    """`ratio` is the median standard error over the root mean square of the real errors."""

    coverage: float
    ratio: float
    std_error: float


def _answer(case: Case, seed: int) -> dict[str, Any]:
    run = finish(case.request | {"seed": seed})
    if case.baseline is None:
        return run.result
    return compare([finish(case.baseline | {"seed": seed}), run]).differences[0].model_dump()


def _step(node: Any, key: str) -> Any:
    return node[int(key) if isinstance(node, list) else key]


def calibrate(case: Case, seeds: range) -> dict[str, Calibration]:
    """A missing error bar counts as a miss."""
    answers = [_answer(case, seed) for seed in seeds]
    found = {}
    for path, truth in case.truths.items():
        estimates = [reduce(_step, path.split("/"), answer) for answer in answers]
        values, bars = np.array([[each["value"], each["std_error"]] for each in estimates], dtype=float).T
        errors, typical = values - truth, float(np.nanmedian(bars))
        found[path] = Calibration(np.mean(abs(errors) <= 2 * bars), typical / np.sqrt(np.mean(errors**2)), typical)
    return found


def main(seeds: int = SEEDS) -> None:
    print("| Case | Quantity | Coverage | Standard error | Over the real spread |\n|---|---|---|---|---|")
    for case in CASES:
        for path, found in calibrate(case, range(seeds)).items():
            quantity = path.rpartition("/")[2]
            print(f"| {case.name} | `{quantity}` | {found.coverage:.1%} | {found.std_error:.1e} | {found.ratio:.2f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
