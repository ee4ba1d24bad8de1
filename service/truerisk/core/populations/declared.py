"""Populations whose features are declared one by one, and whose response is given by formulas."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, reduce
from typing import Annotated, Self

import numpy as np
from pydantic import Field, Tag
from scipy.special import ndtri

from truerisk.core.definition import Label, Number, by_shape, number
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal, listing, under
from truerisk.core.formula import check_parameters, expression
from truerisk.core.layout import RESPONSE, Layout, Variable
from truerisk.core.populations.base import BasePopulation, Rule
from truerisk.core.populations.covariance import correlation_root, equicorrelation_root, symmetric
from truerisk.core.populations.features import BaseFeature, Feature, Normal, Uniform
from truerisk.core.table import Array

Coefficient = Annotated[float, *number(ge=-1, le=1)]
Correlation = Annotated[
    Annotated[Coefficient, Tag("<number>")] | Annotated[list[list[Coefficient]], Tag("<matrix>")],
    by_shape(lambda value: "<matrix>" if isinstance(value, list) else "<number>", "a number or a matrix"),
]
_STANDARD_NORMAL = Normal(name="z", distribution="normal")


class DeclaredPopulation(BasePopulation):
    features: list[Feature] = Field(min_length=1, description="The features, in order.")
    correlation: Correlation | None = Field(
        None, description="One number for all pairs of features, or a matrix, applied as a Gaussian copula."
    )
    parameters: dict[Label, Number] = Field(
        {}, description="Named numbers for the formulas. Sweep one as `population.NAME`."
    )

    @property
    @abstractmethod
    def formulas(self) -> Iterable[str | float]: ...

    @property
    def width(self) -> int:
        return sum(feature.count or 1 for feature in self.features)

    def build_layout(self, classes: tuple[str, ...] | None = None) -> Layout:
        variables: tuple[Variable, ...] = tuple(each for feature in self.features for each in feature.variables)
        counts = Counter([RESPONSE, *(variable.name for variable in variables)])
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise Refusal("/features", f"{listing(repeated)} names two columns (y is the response); rename a feature")
        layout = Layout(variables, classes)
        check_parameters(self.parameters, layout)
        return layout

    def with_parameter(self, name: str, value: float) -> Self:
        used = set().union(*(expression(formula).names for formula in self.formulas))
        if name not in used:
            raise Refusal("", f"no formula of the population uses {listing([name])}")
        return self.revised(parameters=self.parameters | {name: value})

    def degree_of(self, formulas: Iterable[str | float]) -> Degree:
        return reduce(Degree.__or__, (expression(each).degree(self.layout, self.parameters) for each in formulas))

    @cached_property
    def _laws(self) -> list[BaseFeature]:
        return [feature for feature in self.features for _ in range(feature.count or 1)]

    @cached_property
    def _root(self) -> Array | None:
        """The root of the copula's correlation matrix; None for independent features."""
        if not self.correlation:
            return None
        with under("/correlation"):
            if not isinstance(self.correlation, list):
                return equicorrelation_root(self.correlation, self.width)
            matrix = symmetric(self.correlation, self.width)
            if (np.diag(matrix) != 1).any():
                raise Refusal("", "a correlation matrix has 1 all along its diagonal")
            return None if np.count_nonzero(matrix) == len(matrix) else correlation_root(matrix)

    def locate(self, u: Array) -> Array:
        if self._root is None:
            return self._by_feature(u, lambda feature, columns: feature.quantile(columns))
        return self._from_normals(ndtri(u) @ self._root)

    def _from_normals(self, z: Array) -> Array:
        return self._by_feature(z, lambda feature, columns: feature.from_normal(columns))

    def _by_feature(self, source: Array, transform: Callable[[BaseFeature, Array], Array]) -> Array:
        blocks, start = [], 0
        for feature in self.features:
            blocks.append(transform(feature, source[..., start : (start := start + (feature.count or 1))]))
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=-1)

    def axis(self, position: int, points: int) -> Array:
        return self._laws[position].axis(points)

    def exact_rule(self, integrand: Degree, most: int) -> Rule | None:
        used = sorted(integrand.each)
        independent = self._root is None or len(used) <= 1
        pieces = [self._product_pieces(integrand, most) if independent else self._normal_pieces(integrand, used)]
        if integrand.total <= 2:
            pieces.append(self._moment_pieces(used, independent))
        sized = [(math.prod(len(piece.weights) for _, piece in each), each) for each in pieces if each is not None]
        size, smallest = min(sized, key=lambda pair: pair[0], default=(math.inf, []))
        return self._product(smallest) if size <= most else None

    def _product_pieces(self, integrand: Degree, most: float = math.inf) -> list[tuple[list[int], Rule]] | None:
        """A Gauss rule, or the whole finite support, for each independent feature."""
        pieces, size = [], 1
        for position, degree in integrand.each.items():
            if (rule := self._laws[position].rule(degree)) is None or (size := size * len(rule[0])) > most:
                return None
            pieces.append(([position], Rule(rule[0][:, None], rule[1])))
        return pieces

    def _normal_pieces(self, integrand: Degree, used: list[int]) -> list[tuple[list[int], Rule]] | None:
        """Gauss rules in the independent normals behind correlated normal features."""
        rule = _STANDARD_NORMAL.rule(integrand.total)
        all_normal = all(isinstance(self._laws[position], Normal) for position in used)
        if rule is None or not all_normal or len(used) * math.log2(len(rule[0])) > 20:
            return None
        z = _tensor([Rule(rule[0][:, None], rule[1])] * len(used))
        means, sds = np.array([self._laws[position].moments for position in used]).T
        return [(used, Rule(means + sds * (z.x @ correlation_root(self._copula(used))), z.weights))]

    def _moment_pieces(self, used: list[int], independent: bool) -> list[tuple[list[int], Rule]] | None:
        """The 2p points mean ± √p · (columns of the covariance's root), which are exact for a quadratic."""
        numeric = [position for position in used if self.layout.features[position].levels is None]
        if not numeric or not (independent or all(isinstance(self._laws[j], Normal | Uniform) for j in used)):
            return None
        root = np.eye(len(numeric))
        if not independent:
            # Under a Gaussian copula, the correlations between uniforms and normals have closed forms.
            rho, uniform = self._copula(used), np.array([isinstance(self._laws[j], Uniform) for j in used], dtype=int)
            cases = [rho, rho * math.sqrt(3 / math.pi), 6 / math.pi * np.arcsin(rho / 2)]
            root = correlation_root(np.choose(uniform[:, None] + uniform, cases))
        means, sds = np.array([self._laws[position].moments for position in numeric]).T
        x = means + math.sqrt(len(numeric)) * sds * np.concatenate([root, -root])
        categories = self._product_pieces(Degree(0, dict.fromkeys(sorted(set(used) - set(numeric)), math.inf)))
        return [(numeric, Rule(x, np.full(len(x), 1 / len(x)))), *(categories or [])]

    def _copula(self, used: list[int]) -> Array:
        assert self._root is not None
        return self._root[used] @ self._root[used].T

    def _product(self, pieces: list[tuple[list[int], Rule]]) -> Rule:
        """All combinations of the pieces' points, with each unused feature at its median."""
        combined = _tensor([rule for _, rule in pieces])
        x = np.repeat(self._from_normals(np.zeros((1, self.width))), len(combined.weights), axis=0)
        x[:, [position for positions, _ in pieces for position in positions]] = combined.x
        return Rule(x, combined.weights)


def _tensor(rules: list[Rule]) -> Rule:
    x, weights = np.empty((1, 0)), np.ones(1)
    for rule in rules:
        x = np.hstack([np.repeat(x, len(rule.x), axis=0), np.tile(rule.x, (len(x), 1))])
        weights = np.outer(weights, rule.weights).ravel()
    return Rule(x, weights)
