"""The lasso's whole path for many small samples at once: it is linear until a column enters or leaves."""

import numpy as np
from numpy.typing import NDArray

from truerisk.core.table import Array

# A column cannot enter if the active ones leave less than this share of its sum of squares.
_INDEPENDENT = 1e-8
_STEPS_A_COLUMN = 4
# How far, as a share of the penalty, an answer may miss the conditions for a minimum.
_TOLERANCE = 1e-9


def pays(problems: int, width: int, penalties: int) -> bool:
    """Whether following the paths together is quicker than coordinate descent on each."""
    return problems >= 4 and width <= 100 and penalties >= 10


@np.errstate(all="ignore")
def follow_paths(gram: Array, xy: Array, penalties: Array) -> tuple[Array, NDArray[np.bool_]]:
    """Minimisers `[problem, column, penalty]` of ½βᵀ·gram·β − xyᵀβ + penalty·Σ|β|, and which problems they solve.

    `table` is the Gram matrix with `xy` as a last row, swept on the active columns (Goodnight's operator). At a
    penalty λ, `level` + λ·`slope` is an active column's coefficient, or another's product with the residual.
    """
    count, width = xy.shape
    table, signs, each = np.concatenate([gram, xy[:, None]], axis=1), np.zeros((count, width)), np.arange(count)
    diagonal, level = np.einsum("ijj->ij", table[:, :width]), table[:, width]
    least, lowest = _INDEPENDENT * diagonal, penalties.min()
    ends, levels, slopes = [], [], []
    for _ in range(_STEPS_A_COLUMN * width):
        slope, active, side = (signs[:, None] @ table[:, :width])[:, 0], signs != 0, np.sign(level)
        # The penalty at which each column would enter or leave.
        events = abs(level) / (~active - side * slope)
        events = np.where(np.where(active, side != signs, diagonal > least) & (events > 0), events, 0)
        column = events.argmax(1)
        ends.append(events[each, column])
        levels.append(level * active)
        slopes.append(slope * active)
        if ends[-1].max() <= lowest:
            break
        going, leaving = ends[-1] > lowest, active[each, column]
        pivots = table[each, :, column]
        gain = np.where(going, 1 / pivots[each, column], 0)
        scaled = pivots * gain[:, None]
        table -= np.einsum("ij,ik->ijk", scaled, pivots[:, :width])
        scaled[leaving] *= -1
        scaled[each, column] = -gain
        moved, at = each[going], column[going]
        table[moved, :, at], table[moved, at] = scaled[going], scaled[going, :width]
        signs[moved, at] = (side[each, column] * ~leaving)[going]
    stretch = np.minimum((np.array(ends)[..., None] > penalties).sum(0), len(ends) - 1), each[:, None]
    found = (np.array(levels)[stretch] + penalties[:, None] * np.array(slopes)[stretch]).mT
    pulls = (xy[..., None] - gram @ found) / penalties
    misses = np.where(found != 0, abs(pulls - np.sign(found)), abs(pulls) - 1)
    return found, (misses <= _TOLERANCE).all((1, 2))
