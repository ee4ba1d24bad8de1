"""Examples on error rates and the Bayes classifier."""

from truerisk.core.catalogue.example import example, over

_PERSON = {
    "education": 16,
    "occupation": "service",
    "region": "rural",
    "parents_status": -0.5,
    "race": "a",
    "gender": "b",
    "experience": 5,
}

EXAMPLES = [
    example(
        "bayes-error",
        "How low can an error rate go? No classifier beats `bayes_error` where classes overlap, and 1-NN with "
        "endless data errs at most twice as often.",
        analysis="bayes_error",
        population="gaussian-mixture",
    ),
    example(
        "one-neighbor",
        "Is a training error of 0 good news? At k = 1 each row is its own neighbour, so it always is 0. The true "
        "error rate is well above the Bayes rate.",
        analysis="risk",
        population="gaussian-mixture",
        estimator="nearest-neighbor",
        sample={"n": 200},
    ),
    example(
        "choosing-k",
        "How close can KNN come to the Bayes rate? The error rate is U-shaped in k, and a well-chosen k comes within "
        "a few points of `irreducible_error`.",
        analysis="bias_variance",
        population="gaussian-mixture",
        estimator={"kind": "knn"},
        sample={"n": 400},
        sweep=over("k", [1, 3, 5, 9, 15, 25, 51, 101, 201, 399]),
        replicates=40,
    ),
    example(
        "majority-class",
        "What does KNN do at k = n? Every row votes everywhere, so it calls everybody secure, and its error rate is "
        "the share of people who are vulnerable. See `confusion`.",
        analysis="risk",
        population="economic-vulnerability",
        estimator={"kind": "knn", "k": 200},
        sample={"n": 200},
    ),
    example(
        "vulnerability-bayes-classifier",
        "What would the best possible classifier say of two people who differ only in education? It calls one "
        "vulnerable when that probability passes one half, and is still sometimes wrong.",
        analysis="bayes_error",
        population="economic-vulnerability",
        at=[_PERSON, _PERSON | {"education": 10}],
    ),
    example(
        "brier-decomposition",
        "Do class probabilities have bias and variance too? Under Brier loss they add up as they do for numbers: "
        "a larger k trades variance for bias.",
        analysis="bias_variance",
        population="gaussian-mixture",
        estimator={"kind": "knn"},
        sample={"n": 200},
        loss="brier",
        sweep=over("k", [1, 5, 15, 51, 151]),
        replicates=40,
    ),
    example(
        "lda-on-twonorm",
        "What if a rigid method's assumptions are true? Twonorm's boundary is a plane, so LDA's error rate falls to "
        "the Bayes rate, 2.3%, as n grows.",
        analysis="bias_variance",
        population="twonorm",
        estimator={"kind": "lda"},
        sweep=over("n", [40, 100, 300, 1000]),
        replicates=40,
    ),
    example(
        "led-digits",
        "How well can ten noisy digits be read? The Bayes rate is 26%, and naive Bayes comes close, because the "
        "segments really do fail independently. The support is finite, so the risks are exact.",
        analysis="risk",
        population="led-display",
        estimator={"kind": "naive_bayes", "features": [f"s{segment}" for segment in range(1, 8)]},
        sample={"n": 2000},
    ),
]
