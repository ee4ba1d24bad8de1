"""One fit's coefficient table, as it is served."""

from typing import Any

import numpy as np

from truerisk.core.analyses.inference.explanations import finite
from truerisk.core.analyses.inference.intervals import Intervals, Tables, has_intervals
from truerisk.core.errors import listing
from truerisk.core.estimators.base import BaseEstimator
from truerisk.core.estimators.linear import LinearEstimator
from truerisk.core.estimators.polynomial import Polynomial

COLLINEAR = "The rows do not determine this coefficient, so other values would fit equally well."
UNBOUNDED = "The likelihood has no maximum in this coefficient, so its size means nothing and it has no test."
NO_SPARE_ROWS = "The fit has as many parameters as rows, so the noise cannot be estimated."
ESTIMATES_ONLY = "Only estimates are given: the textbook's standard errors and tests do not hold for this fit."
PERFECT = "The fit leaves no residual, so its standard errors are 0 and there is nothing to test."
INDICATORS = (
    "Least squares on a class's indicator has unequal noise variances, so its standard errors are only rough. "
    "For classes, logistic is the usual model."
)
_TESTED = ("std_error", "statistic", "p_value", "interval")


def _reasons(intervals: Intervals) -> list[str]:
    causes = np.broadcast_arrays(intervals.basis.free[..., None], intervals.unbounded, intervals.df <= 0)
    shape = intervals.estimate.shape
    chosen = np.select([np.broadcast_to(each, shape) for each in causes], [1, 2, 3])[0]
    return [("", COLLINEAR, UNBOUNDED, NO_SPARE_ROWS)[each] for each in chosen.T.ravel().tolist()]


def coefficient_table(tables: Tables, value: int, estimator: BaseEstimator) -> tuple[dict[str, Any], list[str]]:
    """The fields of one sweep value, and its notes. The rows go by output, then by term."""
    terms, classes = tables.terms, tables.trained.batch.inputs.layout.classes
    names, notes = terms.names[: terms.counts[value]], []
    rows: list[dict[str, Any]] = []
    for output, (own, against) in enumerate(terms.outputs):
        places = {"class": own, "against": against}
        labels = {key: classes[place] for key, place in places.items() if classes and place is not None}
        estimates = finite(tables.estimates[0, : len(names), value, output] + 0.0)
        rows += [
            {"name": name, **labels, "estimate": estimate, **dict.fromkeys(_TESTED)}
            for name, estimate in zip(names, estimates, strict=True)
        ]
    collinear = [name for name, free in zip(names, tables.basis(value).free[0].tolist(), strict=True) if free]
    if collinear:
        notes.append(f"Collinear in these rows, so that their separate effects cannot be told: {listing(collinear)}.")
    if not has_intervals(estimator):
        notes.append(ESTIMATES_ONLY)
    elif rows:
        intervals = tables.intervals(value)
        ends = intervals.estimate - intervals.half_width, intervals.estimate + intervals.half_width
        columns = [
            finite(each[0].T.ravel()) for each in (intervals.std_error, intervals.statistic, intervals.p_value, *ends)
        ]
        for row, reason, *tests, low, high in zip(rows, _reasons(intervals), *columns, strict=True):
            row.update(zip(_TESTED, [*tests, None if None in (low, high) else [low, high]], strict=True))
            row.update({"note": reason} if reason else {})
        notes += [PERFECT] * bool((intervals.std_error == 0).any())
        notes += [INDICATORS] * bool(classes and isinstance(estimator, LinearEstimator | Polynomial))
    return {"coefficients": rows, "collinear": collinear}, notes
