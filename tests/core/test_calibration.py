"""A slice of `benchmarks.calibration`, with bounds that a sound error bar meets on any seeds."""

import numpy as np
from scipy.stats import binom

from benchmarks.calibration import calibrate
from benchmarks.closed_forms import CASES

SEEDS = 16


def test_error_bars_cover_the_closed_forms_and_match_the_real_spread():
    found = [each for case in CASES for each in calibrate(case, range(SEEDS)).values()]
    assert len(CASES) >= 12
    assert min(each.coverage for each in found) * SEEDS >= binom.ppf(1e-6, SEEDS, 0.92)
    assert np.mean([each.coverage for each in found]) >= 0.9
    assert 1 / 1.5 < np.median([each.ratio for each in found]) < 1.5
    assert all(1 / 4 < each.ratio < 4 for each in found)
