"""Clusters and components in one or two dimensions, for their figures."""

from dataclasses import replace

import numpy as np

from truerisk.core.analyses.canvas import thinned
from truerisk.core.analyses.units import in_data_units, units
from truerisk.core.estimators.clusters import Clusters, Hierarchy
from truerisk.core.estimators.components import SCREE, Components, PrincipalComponents, principal_axes
from truerisk.core.estimators.inputs import centre
from truerisk.core.estimators.learner import Trained
from truerisk.core.evidence import Picture
from truerisk.core.layout import Variable
from truerisk.core.splitting import Indices
from truerisk.core.table import Array

MOST_BRANCHES = 40


class Projection:
    """One or two columns are drawn as they are, and more along their first two principal components."""

    def __init__(self, trained: Trained) -> None:
        self.trained, batch, fit = trained, trained.batch, trained.fit
        n, width = batch.x.shape[1:]
        self._rows = thinned(n)
        x, y, layout, names = batch.x[0, self._rows], batch.y[0, self._rows], batch.inputs.layout, batch.inputs.names
        self._axes: Array | None = None
        if width > 2:
            names = ["component 1", "component 2"]
            if isinstance(fit, PrincipalComponents):
                self._mean, axes = fit.mean, fit.loadings[:, :2]
            else:
                self._mean = centre(x[None])[0]
                axes = principal_axes(x, self._mean, min(2, len(x)))[0]
            self._axes = np.pad(axes, [(0, 0), (0, 2 - axes.shape[1])])
        classes = layout.classes if y.any() else None
        self._picture = Picture(
            layout=replace(layout, features=tuple(map(Variable, names)), classes=classes, unused=()),
            x=self._project(x),
            y=np.where(y.any(1), y.argmax(1), -1).astype(np.int16) if classes else None,
            more=_top_of(fit.merges) if isinstance(fit, Hierarchy) else {},
        )

    def _project(self, points: Array) -> Array:
        return in_data_units(self.trained, points) if self._axes is None else (points - self._mean) @ self._axes

    def of_clusters(self, fit: Clusters, value: int, labels: Indices) -> Picture:
        more = self._picture.more | {"centers": self._project(fit.centres(value))}
        if isinstance(fit, Hierarchy) and len(heights := fit.merges[:, 2]):
            made = len(labels) - fit.counts[value]
            more["cut"] = np.concatenate([[0], heights, [1.1 * heights[-1]]])[made : made + 2].mean(keepdims=True)
        return self._picture.model_copy(update={"fitted": labels[self._rows].astype(np.int32), "more": more})

    def of_components(self, fit: Components, value: int) -> Picture:
        more = {"variance_shares": fit.shares[:SCREE]}
        if len(fit.loadings) == 2:
            directions = fit.loadings.T[: fit.counts[value]] * units(self.trained)[1][0]
            more |= {"mean": self._project(fit.mean)[0], "directions": directions}
        return self._picture.model_copy(update={"more": more})


def _top_of(merges: Array) -> dict[str, Array]:
    """The last merges as a linkage matrix of their own, whose leaves are whole branches."""
    n = len(merges) + 1
    if n == 1:
        return {}
    top = merges[-(MOST_BRANCHES - 1) :].copy()
    # The branches have lower numbers than any of these merges, so ranking the children renumbers both.
    children, top[:, :2] = np.unique(top[:, :2].astype(np.intp), return_inverse=True)
    sizes = np.concatenate([np.ones(n), merges[:, 3]])[children[: len(top) + 1]]
    branches = [1.0] * len(sizes)
    for left, right in top[:, :2].astype(np.intp).tolist():
        branches.append(branches[left] + branches[right])
    top[:, 3] = branches[len(sizes) :]
    return {"merges": top, "branch_sizes": sizes}
