"""What the fork server imports, so that a new compute process is ready in milliseconds."""

import gc

import truerisk.workers.errands
import truerisk.workers.pool
import truerisk.workers.tasks  # noqa: F401

# The collector then leaves these objects alone: it is quicker, and their pages stay shared between processes.
gc.freeze()
