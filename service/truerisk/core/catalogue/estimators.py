"""The built-in estimators."""

from typing import Any

ESTIMATORS: dict[str, dict[str, Any]] = {
    "least-squares": {"kind": "linear"},
    "cubic": {"kind": "polynomial", "degree": 3},
    "nearest-neighbor": {"kind": "knn", "k": 1},
    "standardized-knn": {"kind": "knn", "k": 15, "standardize": True},
    "standardized-ridge": {"kind": "ridge", "alpha": 1, "standardize": True},
    "stump": {"kind": "tree", "max_depth": 1},
    "deep-network": {"kind": "neural_network", "width": 32, "depth": 4},
    "correlation-pca": {"kind": "pca", "standardize": True},
}
