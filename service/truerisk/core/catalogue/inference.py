"""Examples on reading a fit."""

from truerisk.core.catalogue.example import example, over

_NORMAL = {"name": "x", "distribution": "normal"}

EXAMPLES = [
    example(
        "intervals-cover",
        "What does 95% mean? Under a right model, 95% of samples give an interval that holds the coefficient's "
        "`truth`, even with 12 rows. See each `coverage`.",
        analysis="inference",
        population="nearly-linear",
        estimator={"kind": "polynomial", "degree": 2},
        sample={"n": 12},
        replicates=4000,
    ),
    example(
        "intervals-fail",
        "What if the model is wrong? Fitted to a parabola, a line's slope tends to 0, but its 95% interval holds 0 "
        "in only about two samples of three, and more rows do not help.",
        analysis="inference",
        population={"kind": "regression", "features": [_NORMAL], "mean": "x^2", "noise": {"sd": 0.5}},
        estimator="least-squares",
        sweep=over("n", [30, 300]),
        replicates=2000,
    ),
    example(
        "omitted-variable",
        "Does a significant coefficient mean an effect? x1 has none, but it is correlated with x2, which has. Alone, "
        "x1's `truth` is 0.8; beside x2 it is 0.",
        analysis="inference",
        population={
            "kind": "regression",
            "features": [_NORMAL | {"count": 2}],
            "correlation": 0.8,
            "mean": "x2",
            "noise": {"sd": 1},
        },
        estimator="least-squares",
        sample={"n": 300},
        sweep=over("n_features", [1, 2]),
    ),
    example(
        "income-coefficients",
        "How is each feature related to income? Each level is set against its feature's first, and the term for a "
        "degree finds the jump, whose `truth` is 14.",
        analysis="inference",
        population="income",
        estimator={
            "kind": "linear",
            "features": [
                *("education", "education >= 16", "occupation", "region"),
                *("parents_status", "race", "gender", "experience"),
            ],
        },
        sample={"n": 1000},
    ),
    example(
        "vulnerability-odds",
        "What lowers the odds of being vulnerable? Each coefficient is a change in log-odds; a year of education's "
        "is negative.",
        analysis="inference",
        population="economic-vulnerability",
        estimator={"kind": "logistic"},
        sample={"n": 2000},
        loss="log",
    ),
    example(
        "lasso-selects",
        "How does the lasso choose features? As alpha grows it sets the 17 useless coefficients to exactly 0. It "
        "shrinks the other three by alpha, and no amount of data undoes that: see their `truth`.",
        analysis="inference",
        population="few-strong-effects",
        estimator={"kind": "lasso"},
        sample={"n": 200},
        sweep=over("alpha", [0, 0.1, 0.7]),
    ),
    example(
        "forest-importance",
        "Which features does a black box use? Exchanging any of x1 to x5 raises the forest's risk, and exchanging "
        "one of the five useless features hardly does.",
        analysis="inference",
        population="friedman-1",
        estimator={"kind": "random_forest", "n_estimators": 30},
        sample={"n": 1000},
    ),
    example(
        "additive-effects",
        "Can a flexible fit still be read? An additive model gives each feature a curve: a parabola for x3, a rising "
        "line for x4, and nothing for x6.",
        analysis="inference",
        population="friedman-1",
        estimator={"kind": "gam"},
        sample={"n": 1000},
    ),
    example(
        "income-rules",
        "What does a small tree say about income? Its `rules` find the two largest effects by themselves: a degree, "
        "and a professional occupation.",
        analysis="inference",
        population="income",
        estimator={"kind": "tree", "max_depth": 2},
        sample={"n": 2000},
    ),
]
