"""What the fork server imports, so that a new compute process is ready in milliseconds."""

import gc

# The estimators import these where they use them, to keep them out of the API process.
import scipy.interpolate
import scipy.optimize  # noqa: F401
import sklearn.linear_model
import sklearn.neural_network
import sklearn.svm
import sklearn.tree  # noqa: F401

import truerisk.workers.errands
import truerisk.workers.pool
import truerisk.workers.tasks  # noqa: F401

# The collector then leaves these objects alone: it is quicker, and their pages stay shared between processes.
gc.freeze()
