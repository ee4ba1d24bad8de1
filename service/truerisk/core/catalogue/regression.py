"""Examples on bias, variance and flexibility with a numeric response."""

from truerisk.core.catalogue.example import example, over

_SPLINE_DF = over("df", [2, 3, 4, 6, 9, 13, 18, 25, 35])

EXAMPLES = [
    example(
        "u-shaped-risk",
        "What does flexibility do to a fit? Training risk falls with every degree of freedom, while population risk "
        "falls and then rises again, as variance overtakes bias.",
        analysis="bias_variance",
        population="noisy-sine",
        estimator={"kind": "smoothing_spline"},
        sample={"n": 100},
        sweep=_SPLINE_DF,
        replicates=100,
    ),
    example(
        "one-true-risk",
        "How good is this one fit really? Its `population_risk` is the noise's variance, 0.09, plus its own "
        "distance from the truth; `at` shows the fit beside the truth.",
        analysis="risk",
        population="noisy-sine",
        estimator="cubic",
        sample={"n": 30},
        at=[{"x": 0.25}, {"x": 0.5}],
    ),
    example(
        "nearly-linear-truth",
        "When is a straight line hard to beat? With a nearly linear truth there is little bias to remove, so more "
        "degrees of freedom mostly add variance.",
        analysis="bias_variance",
        population="nearly-linear",
        estimator={"kind": "smoothing_spline"},
        sample={"n": 100},
        sweep=_SPLINE_DF,
        replicates=100,
    ),
    example(
        "wiggly-truth",
        "When does flexibility pay? With a wiggly truth, bias rules the risk until the spline has many degrees of "
        "freedom.",
        analysis="bias_variance",
        population="wiggly",
        estimator={"kind": "smoothing_spline"},
        sample={"n": 100},
        sweep=_SPLINE_DF,
        replicates=100,
    ),
    example(
        "noise-floor",
        "Can enough data bring the risk to 0? No: it comes ever closer to the irreducible error, 0.09, and never "
        "passes it.",
        analysis="bias_variance",
        population="nearly-linear",
        estimator={"kind": "polynomial", "degree": 2},
        sweep=over("n", [30, 100, 300, 1000]),
    ),
    example(
        "noise-slider",
        "What does more noise do? It raises the floor and the fit's variance, and leaves the bias where it was.",
        analysis="bias_variance",
        population="noisy-sine",
        estimator={"kind": "knn", "k": 15},
        sample={"n": 60},
        sweep=over("population.noise", [0, 0.25, 0.5, 1]),
    ),
    example(
        "rigid-learning-curve",
        "What does more data do for a rigid method? A line soon stops improving, because its bias stays. Compare "
        "with flexible-learning-curve.",
        analysis="bias_variance",
        population="friedman-1",
        estimator={"kind": "linear", "features": ["x1", "x2", "x3", "x4", "x5"]},
        sweep=over("n", [30, 60, 120, 400, 1000]),
    ),
    example(
        "flexible-learning-curve",
        "When does a flexible method win? Only as n grows: 10-NN is worse than the line of rigid-learning-curve at "
        "n = 30, and far better at n = 1,000.",
        analysis="bias_variance",
        population="friedman-1",
        estimator={"kind": "knn", "k": 10, "features": ["x1", "x2", "x3", "x4", "x5"]},
        sweep=over("n", [30, 60, 120, 400, 1000]),
        replicates=40,
    ),
    example(
        "bias-at-a-point",
        "Where is a fit biased? Averaging 30 of 100 neighbours flattens the sine: the bias is negative at its peak, "
        "positive in its trough, and about 0 between them.",
        analysis="bias_variance",
        population="noisy-sine",
        estimator={"kind": "knn", "k": 30},
        sample={"n": 100},
        at=[{"x": 0.25}, {"x": 0.5}, {"x": 0.75}],
    ),
    example(
        "fixed-design",
        "How much variance comes from the noise alone? With the features held fixed, a mean of k neighbours has "
        "variance σ²/k, here 0.09/k.",
        analysis="bias_variance",
        population="noisy-sine",
        estimator={"kind": "knn"},
        sample={"n": 50},
        redraw="noise",
        sweep=over("k", [1, 3, 9, 27]),
    ),
    example(
        "double-descent",
        "Is the most flexible fit always the worst? With 30 rows, risk peaks as the features near 30, and falls "
        "again beyond, where the minimum-norm fit interpolates.",
        analysis="bias_variance",
        population="many-weak-effects",
        estimator="least-squares",
        sample={"n": 30},
        sweep=over("n_features", [2, 8, 14, 20, 24, 36, 42, 50, 60]),
    ),
    example(
        "ridge-trades-bias-for-variance",
        "Why accept bias? With 60 features and 80 rows, a penalty removes more variance than it adds bias, up to a "
        "point.",
        analysis="bias_variance",
        population="many-weak-effects",
        estimator={"kind": "ridge"},
        sample={"n": 80},
        sweep=over("alpha", [0, 1, 3, 6, 12, 30, 100, 300]),
    ),
    example(
        "bagging-cuts-variance",
        "What does averaging trees buy? Variance falls as trees are added, and bias stays where it was.",
        analysis="bias_variance",
        population="friedman-1",
        estimator={"kind": "bagging"},
        sample={"n": 100},
        sweep=over("n_estimators", [1, 2, 5, 10, 25]),
        replicates=100,
    ),
    example(
        "income-flexibility",
        "How flexible should a model of income be? From a single split to a tree with a leaf for nearly every "
        "person, bias falls and variance rises; the best depth lies between.",
        analysis="bias_variance",
        population="income",
        estimator={"kind": "tree"},
        sample={"n": 1000},
        sweep=over("max_depth", [1, 2, 3, 4, 5, 6, 8, 11, 16]),
        replicates=40,
    ),
    example(
        "income-linear-bias",
        "What does a linear model of income miss? The jump at a degree and the pay for experience by occupation. "
        "More rows remove its variance and leave that bias.",
        analysis="bias_variance",
        population="income",
        estimator="least-squares",
        sweep=over("n", [100, 300, 1000, 3000]),
        replicates=40,
    ),
    example(
        "cross-validation",
        "How do I choose k without knowing the truth? `cv_risk` follows `population_risk` from the rows alone, "
        "while the training risk would choose k = 1. `one_se` is the simplest k that is about as good as the best.",
        analysis="cross_validation",
        population="noisy-sine",
        estimator={"kind": "knn"},
        sample={"n": 400},
        sweep=over("k", [1, 2, 4, 8, 16, 32, 64, 128]),
    ),
    example(
        "hold-out",
        "What do held-out rows tell? A full tree has training risk 0, while `test_risk`, from a quarter of the rows, "
        "is near the true risk and far less precise.",
        analysis="risk",
        population="friedman-1",
        estimator={"kind": "tree"},
        sample={"n": 800},
        test={"fraction": 0.25},
    ),
]
