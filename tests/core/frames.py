"""Running a request on columns given as arrays."""

import numpy as np

from tests.core.requests import finish
from truerisk.core.table import Column, Table


def table(columns):
    def column(name, values):
        values = np.asarray(values)
        if values.dtype.kind in "fiub":
            return Column(name, values.astype(float))
        levels, codes = np.unique(values, return_inverse=True)
        return Column(name, codes.astype(float), tuple(levels.tolist()))

    return Table(tuple(column(name, values) for name, values in columns.items()))


def named(x):
    return {f"x{j + 1}": column for j, column in enumerate(x.T)}


def finish_on(columns, analysis, estimator, **more):
    """The column `y`, if there is one, is the response."""
    sample = {"dataset": "d"} | ({"target": "y"} if "y" in columns else {})
    return finish({"analysis": analysis, "estimator": estimator, "sample": sample, **more}, {"d": table(columns)})


def infer(columns, estimator, **more):
    return finish_on(columns, "inference", estimator, **more).result


def field(result, name):
    """One field of every coefficient."""
    return [row[name] for row in result["coefficients"]]
