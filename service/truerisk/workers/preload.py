"""What the fork server loads, so that a new compute process is ready in milliseconds and no first request is slow."""

import gc

# The statistics import these where they use them, to keep them out of the API process.
import scipy.cluster.hierarchy
import scipy.interpolate
import scipy.optimize
import scipy.stats
import sklearn.cluster
import sklearn.linear_model
import sklearn.svm  # noqa: F401

import truerisk.workers.errands
import truerisk.workers.pool
import truerisk.workers.tasks  # noqa: F401
from truerisk.core.definition import Definition


def _build_validators(model: type[Definition]) -> None:
    model.model_rebuild()
    for subclass in model.__subclasses__():
        _build_validators(subclass)


_build_validators(Definition)
# The first Sobol sequence reads scipy's table of direction numbers.
scipy.stats.qmc.Sobol(1)
# The collector then leaves these objects alone: it is quicker, and their pages stay shared between processes.
gc.freeze()
