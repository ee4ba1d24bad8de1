"""The median of the replicates' risks, which stays put where their mean does not."""

import numpy as np

from truerisk.core.estimate import Measure
from truerisk.core.splitting import Indices
from truerisk.core.table import Array


def median_of(risks: Array, group_of: Indices) -> Measure:
    """The median of `[replicate, sweep value]`, with Woodruff's error.

    The share of risks below the median has an error like any mean's, and the quantiles turn it into the median's.
    """
    count, groups = len(risks), int(group_of.max()) + 1
    ordered = np.sort(np.nan_to_num(risks, nan=np.inf, posinf=np.inf), axis=0)
    median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    members = group_of == np.arange(groups)[:, None]
    sizes = members.sum(1).astype(float)
    below = Measure(members @ ((risks < median) + 0.5 * (risks == median)) / sizes[:, None], "monte_carlo", sizes)
    share_error = np.maximum(below.std_error, 0.5 / np.sqrt(count))
    reach, columns = np.ceil(2 * share_error * count - 0.5).astype(np.intp), np.arange(risks.shape[1])
    low = ordered[np.maximum(count // 2 - reach, 0), columns]
    high = ordered[np.minimum((count - 1) // 2 + reach, count - 1), columns]
    error = np.maximum(high - median, median - low) / 2 if groups > 1 else np.full(len(median), np.nan)
    steps = np.nan_to_num((below.value - below.groups) * error / share_error, posinf=0, neginf=0)
    return Measure(median + steps, "monte_carlo", sizes).with_error_at_least(error)
