"""Examples on clusters and components."""

from truerisk.core.catalogue.example import example, over

EXAMPLES = [
    example(
        "kmeans-elbow",
        "How many clusters are there? Distortion falls at every k, so its lowest value says nothing. It falls "
        "steeply up to k = 3, where `adjusted_rand_index` shows that the clusters are the true groups.",
        analysis="unsupervised",
        population="three-clusters",
        estimator={"kind": "kmeans"},
        sample={"n": 200},
        sweep=over("k", range(1, 7)),
    ),
    example(
        "dendrogram",
        "What does a tree of merges show? The last two `heights` stand far above the rest, which points to three "
        "groups.",
        analysis="unsupervised",
        population="three-clusters",
        estimator={"kind": "hierarchical", "k": 3},
        sample={"n": 90},
    ),
    example(
        "principal-components",
        "How many dimensions do six test scores need? Two components carry about three quarters of their variance, "
        "and each further one adds little.",
        analysis="unsupervised",
        population="two-factors",
        estimator={"kind": "pca"},
        sample={"n": 500},
        sweep=over("n_components", range(1, 7)),
    ),
    example(
        "hidden-factors",
        "What lies behind six correlated scores? Factor analysis recovers both hidden factors, with loadings near "
        "0.9 on x1 to x3 and near 0.7 on x4 to x6.",
        analysis="unsupervised",
        population="two-factors",
        estimator={"kind": "factor_analysis", "n_components": 2, "rotation": "varimax"},
        sample={"n": 2000},
    ),
]
