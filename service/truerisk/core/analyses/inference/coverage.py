"""How often each interval holds its coefficient's limit, over fresh samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from truerisk.core.analyses.inference.intervals import Tables
from truerisk.core.analyses.inference.truth import Limits
from truerisk.core.estimate import Estimate, estimate
from truerisk.core.setting import Setting
from truerisk.core.table import Array

NO_TRUTH = "There is no true value for an interval to hold."
_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts `[·, term, output]`: intervals that hold the limit, it less its error, it plus its error; and none."""

    replicates: int
    counts: Array

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.replicates + other.replicates, self.counts + other.counts)

    def estimates(self, truths: Sequence[Estimate]) -> list[Estimate]:
        """By output, then by term, as `truths` are."""
        total = self.replicates
        held, lower, higher, lacking = self.counts.mT.reshape(4, -1)
        # Two hits and two misses are added, so that a coverage of 0 or 1 keeps an error.
        share = (held + 2) / (total + 4)
        errors = np.hypot(np.sqrt(share * (1 - share) / (total + 4)), (higher - lower) / (2 * total))
        found = []
        for truth, hits, error, missing in zip(truths, held.tolist(), errors.tolist(), lacking.tolist(), strict=True):
            note = f"{missing:,.0f} of {total:,} samples gave no interval, and count as misses." * bool(missing)
            if truth["value"] is None:
                found.append(estimate(None, None, "monte_carlo", NO_TRUTH))
            elif truth["std_error"] is None:
                found.append(estimate(hits / total, None, "monte_carlo", "The true value has no honest error bar."))
            else:
                found.append(estimate(hits / total, error, "monte_carlo", note))
        return found


def tally(setting: Setting, limits: Limits, values: Sequence[int], replicates: range) -> dict[int, Tally]:
    """For each of these sweep values."""
    learner, counts = limits.learner, dict.fromkeys(values, np.zeros(1))
    most = max(1, _CELLS_AT_ONCE // len(limits.terms.names) ** 2)
    portions = (replicates[start : start + most] for start in range(0, len(replicates), most))
    for batch in (batch for portion in portions for batch in learner.batches(portion)):
        tables = Tables(limits.terms, learner.fit(setting.draw(batch), batch))
        for value in values:
            intervals, limit = tables.intervals(value), limits.at(value)
            gap, reach = intervals.estimate - limit.measure.value, intervals.half_width + 1e3 * limit.rounding
            error = limit.measure.std_error
            marks = [abs(gap) <= reach, abs(gap + error) <= reach, abs(gap - error) <= reach, np.isnan(reach)]
            counts[value] = counts[value] + np.sum(marks, axis=1)
    return {value: Tally(len(replicates), each) for value, each in counts.items()}
