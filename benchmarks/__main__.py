"""Every benchmark, or those that are named, as Markdown: `python -m benchmarks [NAME ...]`."""

import importlib
import os
import sys

NAMES = (
    "sweeps",
    "validation",
    "estimators",
    "growth",
    "interfaces",
    "uploads",
    "classroom",
    "calibration",
    "soak",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"no benchmark is named {', '.join(sorted(unknown))}; choose from {', '.join(NAMES)}")
    # One thread a process, for the peers as for the service. It must be set before numpy loads.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}\n", flush=True)
        importlib.import_module(f"benchmarks.{name}").main()
