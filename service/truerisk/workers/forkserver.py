"""The process that compute processes are forked from, with the statistics loaded once."""

import multiprocessing
import multiprocessing.forkserver
import os

CONTEXT = multiprocessing.get_context("forkserver")

# Processes, not threads, fill the cores; and a sum then adds up in the same order on every machine.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# glibc hands large blocks back to the kernel when they are freed, so each numpy temporary would be faulted in anew.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20)}


def start(*, briefly: bool = False) -> None:
    """Start it unless it is running. Called before our own heavy imports, the two load side by side.

    One that lives only `briefly`, for a single command, loads scikit-learn and the like only if they are needed.
    """
    os.environ.update(_ONE_THREAD)
    for name, value in _KEEP_FREED_MEMORY.items():
        os.environ.setdefault(name, value)
    CONTEXT.set_forkserver_preload(["truerisk.workers.tasks" if briefly else "truerisk.workers.preload"])
    multiprocessing.forkserver.ensure_running()
