"""Examples on what an exact fit says, and does not say, about risk."""

from truerisk.core.catalogue.example import example, over

_ENDS = {"rows": [{"x": 0, "y": 0}, {"x": 1, "y": 0}]}
_BOTH_POINTS = {"rows": [{"x": 0, "y": 0}, {"x": 1, "y": 1}]}

EXAMPLES = [
    example(
        "wild-interpolator",
        "Can a predictor fit every row and still be poor? M·x(x − 1) passes through both rows at every M (see `at`), "
        "yet its risk is M²/30: 1.2 at this M = 6. Sweep M to make it as large as you like.",
        analysis="risk",
        population="zero-on-the-interval",
        estimator={"kind": "formula", "formula": "M*x*(x - 1)", "parameters": {"M": 6}},
        sample=_ENDS,
        at=[{"x": 0}, {"x": 1}],
    ),
    example(
        "unseen-group",
        "What if the sample misses a group? These four rows have probability 0.6561 and every M fits them. The risk "
        "is 0.1·M², all of it `unseen_risk`: 2.5 at this M = 5, 0 at M = 0, so interpolation alone decides nothing.",
        analysis="risk",
        population="rare-group",
        estimator={"kind": "formula", "formula": "M*x", "parameters": {"M": 5}},
        sample={"rows": [{"x": 0, "y": 0}] * 4},
    ),
    example(
        "harmless-interpolator",
        "Must an exact fit predict badly? No: f(x) = x is right at every possible x, so both risks are 0.",
        analysis="risk",
        population="two-points",
        estimator={"kind": "formula", "formula": "x"},
        sample=_BOTH_POINTS,
    ),
    example(
        "zero-training-risk",
        "Why does a training risk of 0 mean that every row is fitted? Squares cannot cancel: this predictor misses "
        "the two rows by +miss and −miss, and `empirical_risk` is miss², which is 0 only where `interpolates` holds.",
        analysis="risk",
        estimator={"kind": "formula", "formula": "x + miss*(2*x - 1)"},
        sample=_BOTH_POINTS,
        sweep=over("miss", [-1, -0.1, 0, 0.1, 1]),
    ),
    example(
        "two-terms-of-risk",
        "What are the two terms of squared risk? `irreducible_error` is the mean conditional variance, and "
        "`reducible_error` the mean squared distance from the true mean. Without noise only the second remains.",
        analysis="risk",
        population="noisy-sine",
        estimator={"kind": "formula", "formula": "1 - 2*x"},
        sample={"n": 20},
        sweep=over("population.noise", [0, 0.3, 1]),
    ),
    example(
        "unbounded-interpolators",
        "How bad can an exact fit be? Every p + t·g fits the five rows, and its risk is c − 2tb + t²a with a > 0. "
        "So any risk can be reached: `target_t` gives a million.",
        analysis="interpolation",
        population="noisy-sine",
        sample={"n": 5},
        target_risk=1_000_000,
    ),
    example(
        "covered-support",
        "Why must the feature be nonatomic for that theorem? Here the sample holds every possible x, so g is 0 with "
        "probability 1. Then a = 0, t changes nothing, and `unbounded` is false.",
        analysis="interpolation",
        population="two-points",
        sample=_BOTH_POINTS,
    ),
]
