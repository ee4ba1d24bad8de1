"""The thin-plate spline."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.spatial.distance import cdist

from truerisk.core.definition import NonNegative
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Cost, Incident, Shape, Traits, kind_field, parameter
from truerisk.core.estimators.inputs import centre
from truerisk.core.estimators.least_squares import solve_shifted, whitener
from truerisk.core.estimators.replicates import Model, ReplicateEstimator, Rows
from truerisk.core.table import Array

MOST_ROWS = 4000
_MOST_CONDITION = 1e13
# Plain generalised cross-validation now and then picks a near interpolant; charging 1.4 for each df prevents that.
_DF_CHARGE = 1.4
_CELLS_AT_ONCE = 1 << 15
CROWDED = Incident(
    "Some rows are too close together, for the inputs' range, to be told apart with so little smoothing, so the "
    "smoothing was raised to the least that can be computed. If the inputs' units differ widely, set standardize."
)


def _kernel(points: Array, knots: Array) -> Array:
    """2·r²·log r."""
    squares = cdist(points, knots, "sqeuclidean")
    squares += 1e-300
    squares *= np.log(squares)
    return squares


class ThinPlateModel(Model):
    """A plane plus a kernel at each distinct row. The kernels' weights are orthogonal to every plane."""

    def __init__(self, rows: Rows, smoothings: Sequence[float | None]) -> None:
        super().__init__()
        knots, self.group, self.counts = np.unique(rows.x, axis=0, return_inverse=True, return_counts=True)
        self.y, self.level, self.centre = rows.y, rows.y.mean(0), centre(rows.x[None])[0]
        self.radius = abs(knots - self.centre).max() or 1.0
        self.knots, root = (knots - self.centre) / self.radius, np.sqrt(self.counts)[:, None]
        self.means = np.column_stack([np.bincount(self.group, each) / self.counts for each in (rows.y - self.level).T])
        inverse, slopes = whitener(self.knots * root)
        self.planes = np.hstack([root / len(rows.y) ** 0.5, slopes])
        self.system, tilt = self._project(_kernel(self.knots, self.knots), root)
        z = self.means * root
        beyond = z - self.planes @ (self.planes.T @ z)
        if smoothings[0] is None:
            self.shifts, weights = self._cross_validate(beyond)
        else:
            self.shifts, weights = self._solve(beyond, 2 * np.array(smoothings) / self.radius / self.radius)
        self.weights = weights.reshape(len(knots), -1)
        self.weights -= self.planes @ (self.planes.T @ self.weights)
        plane = np.tile(self.planes.T @ z, len(smoothings)) - tilt.T @ self.weights
        self.weights *= root
        self.intercept = plane[0] / len(rows.y) ** 0.5 + np.tile(self.level, len(smoothings))
        self.slopes = inverse @ plane[1:]

    def _project(self, kernel: Array, root: Array) -> tuple[Array, Array]:
        """The weighted kernel with the planes projected out and given a typical eigenvalue; and kernel·planes."""
        kernel *= root
        kernel *= root.T
        tilt = kernel @ self.planes
        inner = self.planes.T @ tilt
        typical = max((kernel.trace() - inner.trace()) / len(kernel), 1e-12)
        half = tilt - self.planes @ (inner + typical * np.eye(len(inner))) / 2
        kernel -= np.hstack([half, self.planes]) @ np.hstack([self.planes, half]).T
        return kernel, tilt

    def _solve(self, z: Array, shifts: Array) -> tuple[Array, Array]:
        weights, conditions = (each[0] for each in solve_shifted(self.system[None], z[None], shifts))
        self.incidents[CROWDED] = crowded = conditions > _MOST_CONDITION
        if crowded.any():
            shifts = np.where(crowded, np.maximum(shifts, 1e-14 * len(z) * self.counts.max()), shifts)
            weights[:, crowded] = solve_shifted(self.system[None], z[None], shifts[crowded])[0][0]
        return shifts, weights

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        """Eigenvalues, and eigenvectors with the planes projected out."""
        values, vectors = np.linalg.eigh(self.system)
        vectors -= self.planes @ (self.planes.T @ vectors)
        return np.maximum(values, 1e-15 * values[-1]), vectors

    def _cross_validate(self, z: Array) -> tuple[Array, Array]:
        (values, vectors), n = self._spectrum, len(self.y)
        shifts, projections = values[-1] * np.logspace(4, -11, 151), vectors.T @ z
        left = shifts / (values[:, None] + shifts)
        within = np.square(self.y - self.level - self.means[self.group]).sum()
        residual = within + np.square(projections).sum(1) @ np.square(left)
        spare = n - _DF_CHARGE * (len(values) - np.einsum("ij,ij->j", vectors, vectors) @ left)
        best = np.argmin(np.where(spare > 0, residual / np.maximum(spare, 1e-9) ** 2, np.inf))
        return shifts[best, None], vectors @ (projections / (values + shifts[best])[:, None])

    def predict(self, x: Array) -> Array:
        points, step = (x - self.centre) / self.radius, max(16, _CELLS_AT_ONCE // len(self.knots))
        predictions = points @ self.slopes + self.intercept
        for start in range(0, len(points), step):
            predictions[start : start + step] += _kernel(points[start : start + step], self.knots) @ self.weights
        return predictions.reshape(len(x), len(self.shifts), -1)

    def leave_one_out(self, x: Array, rows: slice) -> Array:
        (values, vectors), group, y = self._spectrum, self.group[rows], self.y[rows, None]
        shifted, squares, counts = values[:, None] + self.shifts, np.square(vectors[group]), self.counts[group, None]
        # A residual is shift·weight and 1 − leverage is shift·inverse. For a lone row the shift cancels, even at 0.
        shifts = np.where(counts == 1, 1, self.shifts) / counts
        remainder = 1 - 1 / counts + shifts * (squares @ (1 / shifted))
        weights = self.weights[group].reshape(len(group), len(self.shifts), -1)
        residual = y - self.level - self.means[group, None] + shifts[..., None] * weights
        sound = ((squares.sum(1, keepdims=True) > 1e-6) | (counts > 1)) & (shifted[0] > 1e-10 * shifted[-1])
        return y - residual / np.where(sound, remainder, np.nan)[..., None]


class ThinPlateSpline(ReplicateEstimator):
    """A plane plus a kernel r²·log r at each row, with smoothing added to the kernel matrix's diagonal, as in scipy."""

    traits = Traits("Thin-plate spline", parametric=False, flexibility="high", interpretability="low")
    one_fit = frozenset({"smoothing"})

    kind: Literal["thin_plate_spline"] = kind_field()
    smoothing: NonNegative | None = parameter(
        None,
        "The weight of the bending penalty; 0 interpolates. By default, generalised cross-validation chooses it.",
        larger="less flexible",
    )

    @property
    def leaves_one_out(self) -> bool:
        return self.smoothing is not None and not self.standardize

    def check(self, shape: Shape) -> None:
        if shape.n > MOST_ROWS:
            cause = f"a thin-plate spline takes at most {MOST_ROWS:,} rows, and {shape.holder} has {shape.n:,}"
            raise Refusal("", f"{cause}; use fewer, or gam or smoothing_spline")

    def cost(self, shape: Shape) -> Cost:
        n, width, outputs = shape.n, shape.inputs.width, shape.layout.outputs
        fit = 3e-4 + n * n * (3e-8 + 5e-10 * width + (8e-11 if self.smoothing is None else 3e-11) * n)
        return Cost(fit, n * (2e-9 + 2e-10 * width), 2 * n * n, 1e-10 * n * n * outputs, n * outputs)

    def fit_rows(self, rows: Rows, variants: Sequence[Self]) -> ThinPlateModel:
        return ThinPlateModel(rows, [variant.smoothing for variant in variants])
