"""Classes made of Gaussian components."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, Tag
from scipy.special import ndtri

from truerisk.core.definition import Definition, Level, Number, Positive, by_shape
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal, under
from truerisk.core.layout import Layout, Truth, Variable
from truerisk.core.populations.base import BasePopulation, Rule, pick
from truerisk.core.populations.covariance import symmetric
from truerisk.core.probabilities import MOST_CLASSES
from truerisk.core.randomness import inside
from truerisk.core.table import Array


def _covariance_shape(value: Any) -> str:
    if not isinstance(value, list):
        return "<number>"
    return "<matrix>" if value and isinstance(value[0], list) else "<diagonal>"


class Component(Definition):
    """One Gaussian, belonging to one class."""

    label: Level = Field(alias="class", description="The class that the component belongs to.")
    weight: Positive = Field(1.0, description="Its share of the population, after all weights are normalised.")
    mean: list[Number] = Field(min_length=1, description="Its centre, one number for each feature.")
    covariance: Annotated[
        Annotated[Positive, Tag("<number>")]
        | Annotated[list[Positive], Tag("<diagonal>")]
        | Annotated[list[list[Number]], Tag("<matrix>")],
        by_shape(_covariance_shape, "a number, a diagonal or a matrix"),
    ] = Field(1.0, description="One variance for all features, a variance for each, or a full matrix.")

    def root(self, size: int) -> Array:
        """The standard deviations `[feature]`, or the Cholesky factor of a full matrix."""
        if len(self.mean) != size:
            raise Refusal("/mean", f"this mean has {len(self.mean)} numbers, but the first component's has {size}")
        covariance: Any = self.covariance
        with under("/covariance"):
            if _covariance_shape(covariance) == "<matrix>":
                try:
                    return np.linalg.cholesky(symmetric(covariance, size)).astype(float)
                except np.linalg.LinAlgError:
                    raise Refusal("", "the matrix must be positive definite") from None
            if isinstance(covariance, list) and len(covariance) != size:
                raise Refusal("", f"there are {len(covariance)} variances for {size} features")
            return np.sqrt(np.broadcast_to(covariance, size))


@dataclass(frozen=True, eq=False)
class _Gaussians:
    weights: Array
    means: Array
    # `[component, feature]` if all covariances are diagonal, else `[component, feature, feature]`.
    roots: Array
    inverse_roots: Array
    log_heights: Array


class MixturePopulation(BasePopulation):
    """A mixture of Gaussians in the features x1, x2, …"""

    kind: Literal["mixture"] = Field(description="The kind of population.")
    components: list[Component] = Field(
        min_length=1, max_length=5 * MOST_CLASSES, description="The Gaussians. A class can have several."
    )

    @cached_property
    def layout(self) -> Layout:
        features = tuple(Variable(f"x{i + 1}") for i in range(len(self.components[0].mean)))
        return Layout(features, tuple(sorted({component.label for component in self.components})))

    @cached_property
    def _class_of(self) -> list[int]:
        return [(self.layout.classes or ()).index(component.label) for component in self.components]

    @property
    def class_order(self) -> list[int]:
        return list(dict.fromkeys(self._class_of))

    @cached_property
    def _gaussians(self) -> _Gaussians:
        each = []
        for index, component in enumerate(self.components):
            with under(f"/components/{index}"):
                each.append(component.root(self.dimension))
        full = any(root.ndim == 2 for root in each)
        roots = np.array([np.diag(root) if full and root.ndim == 1 else root for root in each])
        weights = np.array([component.weight for component in self.components])
        log_heights = np.log(weights) - np.log(np.diagonal(roots, axis1=1, axis2=2) if full else roots).sum(1)
        means = np.array([component.mean for component in self.components])
        return _Gaussians(
            weights / weights.sum(), means, roots, np.linalg.inv(roots) if full else 1 / roots, log_heights
        )

    def locate(self, u: Array) -> Array:
        gaussians = self._gaussians
        chosen: Any = pick(gaussians.weights, u[..., 0])
        # What is left of the first uniform after it picks the component serves again, which saves a dimension.
        u, weights = u.copy(), gaussians.weights
        u[..., 0] = (u[..., 0] - (weights.cumsum() - weights)[chosen]) / weights[chosen]
        z = ndtri(inside(u))
        if gaussians.roots.ndim == 2:
            return gaussians.means[chosen] + z * gaussians.roots[chosen]
        for index, root in enumerate(gaussians.roots):
            z[chosen == index] = z[chosen == index] @ root.T
        return gaussians.means[chosen] + z

    def truth(self, x: Array) -> Truth:
        gaussians = self._gaussians
        points = np.ascontiguousarray(x.reshape(-1, self.dimension).T)
        log_densities = np.empty((len(self.components), points.shape[1]))
        for mean, inverse, out in zip(gaussians.means, gaussians.inverse_roots, log_densities, strict=True):
            z = points - mean[:, None]
            z = inverse @ z if inverse.ndim == 2 else z * inverse[:, None]
            np.einsum("ij,ij->j", z, z, out=out)
        log_densities = gaussians.log_heights[:, None] - log_densities / 2
        members = np.arange(self.layout.outputs)[:, None] == np.array(self._class_of)
        densities = members @ np.exp(log_densities - log_densities.max(0))
        return Truth((densities / densities.sum(0)).T.reshape(*x.shape[:-1], -1))

    def exact_rule(self, integrand: Degree, most: int) -> Rule | None:
        """For a quadratic: each component's 2p points mean ± √p · (columns of its covariance's root)."""
        gaussians, size = self._gaussians, self.dimension
        if integrand.total > 2 or 2 * size * len(self.components) > most:
            return None
        roots = gaussians.roots.mT if gaussians.roots.ndim == 3 else gaussians.roots[:, None] * np.eye(size)
        x = gaussians.means[:, None] + np.sqrt(size) * np.concatenate([roots, -roots], axis=1)
        return Rule(x.reshape(-1, size), np.repeat(gaussians.weights, 2 * size) / (2 * size))

    @property
    def seconds_a_point(self) -> float:
        return super().seconds_a_point + 5e-9 * len(self.components) * (1 + self.dimension)

    def axis(self, position: int, points: int) -> Array:
        gaussians = self._gaussians
        sds = np.linalg.norm(gaussians.roots[:, position].reshape(len(self.components), -1), axis=1)
        centres = gaussians.means[:, position]
        return np.linspace((centres - 2.6 * sds).min(), (centres + 2.6 * sds).max(), points)
