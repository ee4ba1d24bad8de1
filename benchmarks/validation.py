"""Cross-validated sweeps on an uploaded file of 400 rows, beside scikit-learn's `validation_curve`."""

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, LeaveOneOut, validation_curve
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from benchmarks import peers
from benchmarks.server import running
from benchmarks.timing import duration, header, median_seconds, request_seconds, row, times
from truerisk.core.catalogue import POPULATIONS

N = 400
SWEEPS = [
    ("polynomial", "degree", 10, make_pipeline(PolynomialFeatures(), LinearRegression()), "polynomialfeatures__degree"),
    ("knn", "k", 50, KNeighborsRegressor(), "n_neighbors"),
]
# Our folds, the peer's, the factor by which its time is scaled up, and the floor.
FOLDS = [("loo", list(LeaveOneOut().split(range(N)))[::10], 10, 200), (10, KFold(10, shuffle=True), 1, 8)]


def main() -> None:
    peers.warm_up()
    data = peers.rows(peers.parse_population(POPULATIONS["noisy-sine"]), N, 0)
    header("Sweep", "Folds", "truerisk", "`validation_curve`", "Faster by", "Floor")
    with running(workers=peers.PROCESSES) as server, server.client() as client:
        sample = peers.upload(client, data, classes=False)
        for kind, parameter, last, model, name in SWEEPS:
            values = np.arange(1, last + 1)
            sweep = {"parameter": parameter, "values": values.tolist()}
            for folds, splits, scale, floor in FOLDS:
                body = {"analysis": "cross_validation", "estimator": {"kind": kind}, "sample": sample, "sweep": sweep}
                ours = request_seconds(client, body | {"folds": folds})
                options = {"param_name": name, "param_range": values, "cv": splits, "scoring": "neg_mean_squared_error"}
                theirs = scale * median_seconds(
                    lambda _, model=model, options=options: validation_curve(model, *data, n_jobs=2, **options)
                )
                title = f"{kind}, {parameter} = 1…{last}"
                row([title, folds, duration(ours), duration(theirs), times(theirs / ours), times(floor)])


if __name__ == "__main__":
    main()
