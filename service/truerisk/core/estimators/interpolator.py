"""The polynomials p + t·g that pass through every training row."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from truerisk.core.definition import Number
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal
from truerisk.core.estimators.base import Batch, Cost, Estimator, Fit, Incident, Shape, Traits, kind_field, parameter
from truerisk.core.layout import Task
from truerisk.core.table import Array

# A product of this many mantissas, each at least 1/2, cannot underflow.
MOST_NODES = 1000
MERGED = Incident("Some rows share an x, so the polynomial passes through their mean response.")
ILL_CONDITIONED = Incident(
    "Between these points the polynomial is decided by rounding in the last digits of the responses, so its risk "
    "has no honest error bar. Use fewer points, or points that cluster towards the ends.",
    voids_error=True,
)


def _product(factors: Array) -> tuple[Array, NDArray[np.int32]]:
    """Products over the first axis as mantissa · 2^exponent, which neither overflow nor underflow."""
    mantissas, exponents = np.frexp(factors)
    mantissa, exponent = np.frexp(mantissas.prod(0))
    return mantissa, exponent + exponents.sum(0, dtype=np.int32)


class Interpolant:
    """The polynomial p of lowest degree through the points, in the first barycentric form, and g = ∏(x − xᵢ).

    That form is backward stable outside the nodes' range too, which the second form is not.
    """

    def __init__(self, x: Array, y: Array) -> None:
        self.nodes, group = np.unique(x, return_inverse=True)
        self.merged = len(self.nodes) < len(x)
        self.values = np.bincount(group, y) / np.bincount(group)
        # Interpolating differences from one value keeps a constant exactly constant.
        self._base = self.values[len(self.values) // 2]
        mantissa, exponent = _product(self.nodes - self.nodes[:, None] + np.eye(len(self.nodes)))
        self._shift = exponent.min()
        self._weighted = np.ldexp(1 / mantissa, self._shift - exponent) * (self.values - self._base)

    def g(self, x: Array) -> tuple[Array, NDArray[np.int32]]:
        """g at `x` `[point]`, as mantissa and exponent."""
        return _product(x - self.nodes[:, None])

    def p(self, x: Array) -> tuple[Array, Array]:
        """p at `x` `[point]`, and the typical size of its rounding error there."""
        values, reciprocals, (mantissa, exponent) = self.p_and_g(x)
        rounding = np.ldexp(abs(mantissa) * (abs(self._weighted) @ abs(reciprocals)), exponent - self._shift - 53)
        return values, rounding * np.sqrt(len(self.nodes))

    def p_and_g(self, x: Array) -> tuple[Array, Array, tuple[Array, NDArray[np.int32]]]:
        """p, the reciprocals of the gaps `[node, point]` that it was found from, and g."""
        gaps = x - self.nodes[:, None]
        mantissa, exponent = _product(gaps)
        at_node = np.flatnonzero(mantissa == 0)
        gaps[:, at_node] = 1
        reciprocals = np.divide(1, gaps, out=gaps)
        values = self._base + np.ldexp(mantissa * (self._weighted @ reciprocals), exponent - self._shift)
        values[at_node] = self.values[np.searchsorted(self.nodes, x[at_node])]
        return values, reciprocals, (mantissa, exponent)

    def is_ill_conditioned(self) -> bool:
        values, rounding = self.p(np.concatenate([self.nodes[:1], (self.nodes[1:] + self.nodes[:-1]) / 2]))
        return bool(rounding.max() > 1e-9 * max(abs(values).max(), abs(self.values).max()))


def check_nodes(n: int, given: Array | None) -> None:
    """Refuse a sample that is too large, or whose given feature values `[row]` repeat."""
    if n > MOST_NODES:
        raise Refusal("", f"interpolation takes at most {MOST_NODES:,} rows, and there are {n:,}")
    values, counts = np.unique([] if given is None else given, return_counts=True)
    if (counts > 1).any():
        raise Refusal("", f"interpolation needs distinct feature values, but {values[counts.argmax()]:g} is repeated")


class InterpolatorFit(Fit):
    def __init__(self, batch: Batch, ts: list[float]) -> None:
        self.interpolants = [Interpolant(x[:, 0], y[:, 0]) for x, y in zip(batch.x, batch.y, strict=True)]
        self.t_mantissas, self.t_exponents = np.frexp(ts)

    chunk_cells = 1 << 12

    def predict(self, x: Array) -> Array:
        predictions = []
        for index, interpolant in enumerate(self.interpolants):
            p, _, (mantissa, exponent) = interpolant.p_and_g(x[index % len(x), :, 0])
            swing = np.ldexp(mantissa[:, None] * self.t_mantissas, exponent[:, None] + self.t_exponents)
            predictions.append(p[:, None] + swing)
        return np.array(predictions)[..., None]

    def incidents(self) -> dict[Incident, Any]:
        return {
            MERGED: [[each.merged] for each in self.interpolants],
            ILL_CONDITIONED: [[each.is_ill_conditioned()] for each in self.interpolants],
        }


class Interpolator(Estimator):
    """p(x) + t·g(x), with p the lowest polynomial through the rows and g(x) = ∏(x − xᵢ). Every t interpolates."""

    traits = Traits("Polynomial interpolator", parametric=False, flexibility="very high", interpretability="low")
    tasks = (Task.REGRESSION,)
    one_fit = frozenset({"t"})

    kind: Literal["interpolator"] = kind_field()
    t: Number = parameter(0.0, "The multiple of g that is added. It changes the fit everywhere but at the rows.")

    def check(self, shape: Shape) -> None:
        if shape.inputs.width != 1 or shape.inputs.categories:
            raise Refusal("/features", "an interpolator needs exactly one numeric feature; name it in features")
        check_nodes(shape.n, None)

    def cost(self, shape: Shape) -> Cost:
        return Cost(fit=1e-4 + 5e-9 * shape.n**2, predict=2e-8 + 3e-9 * shape.n)

    def fit_degree(self, shape: Shape) -> Degree:
        return shape.inputs.degree() ** shape.n

    def fit(self, batch: Batch, variants: Sequence[Self]) -> InterpolatorFit:
        return InterpolatorFit(batch, [variant.t for variant in variants])
