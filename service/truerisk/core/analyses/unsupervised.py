"""Clusters and components, and how well they stand in for the rows and for the population."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from typing_extensions import TypedDict

from truerisk.core.analyses.base import EstimatorAnalysis, analysis_field
from truerisk.core.analyses.projection import Projection
from truerisk.core.analyses.true_risk import scramble_size
from truerisk.core.analyses.units import in_data_units
from truerisk.core.definition import about
from truerisk.core.errors import Refusal, under
from truerisk.core.estimate import Measure
from truerisk.core.estimators.clusters import Clusters, Hierarchy
from truerisk.core.estimators.components import Components, Factors
from truerisk.core.estimators.learner import Trained
from truerisk.core.estimators.unsupervised import Structure, UnsupervisedEstimator
from truerisk.core.evidence import Picture
from truerisk.core.integration import Integration
from truerisk.core.populations.base import MOST_EXACT
from truerisk.core.results import ANALYSIS, Point, Swept
from truerisk.core.setting import Setting
from truerisk.core.splitting import Indices
from truerisk.core.study import Findings, Stage
from truerisk.core.table import Array

# Each over a whole sweep.
MOST_LABELS = 1_000_000
MOST_COORDINATES = 4_000_000
MOST_HEIGHTS = 500
STANDARDIZED = "Distances and loadings are in each column's training standard deviations; centres are in its own units."
NUMERIC_RESPONSE = 'The response is a number and plays no part. If it codes classes, add "task": "classification".'
_WORTH_SHARING_SECONDS = 0.02
_SCRAMBLE_SIZES = (512, 1024)


class ClusterList(TypedDict):
    """The clusters, numbered from 0 in the order of their first rows."""

    labels: Annotated[list[int] | None, about("Each row's cluster. Null past a million labels in the whole result.")]
    rows: NotRequired[Annotated[list[int], about("Where rows were left out: each label's place in the data, from 0.")]]
    centers: Annotated[list[list[float]], about("Each cluster's mean of the `columns`, in the data's own units.")]
    sizes: Annotated[list[int], about("The rows in each cluster.")]
    heights: NotRequired[Annotated[list[float], about("For `hierarchical`: the last 500 merges' heights, ascending.")]]


class ComponentEntry(TypedDict):
    """A principal component or a factor."""

    loadings: Annotated[list[float], about("One for each of the `columns`, with the largest positive.")]
    variance_share: Annotated[float, about("The share of the columns' total variance that it explains.")]


class UnsupervisedPoint(Point):
    """The structure found in one sample."""

    columns: Annotated[list[str], about("What centres and loadings list: the features, with one for each level.")]
    clusters: NotRequired[Annotated[ClusterList, about("For `kmeans` and `hierarchical`.")]]
    components: NotRequired[Annotated[list[ComponentEntry], about("For `pca` and `factor_analysis`, largest first.")]]
    uniquenesses: NotRequired[Annotated[list[float], about("Each column's variance that the factors leave.")]]


class UnsupervisedResult(UnsupervisedPoint):
    """The result of `unsupervised`."""

    analysis: Annotated[Literal["unsupervised"], ANALYSIS]
    sweep: NotRequired[Swept[UnsupervisedPoint]]


class Unsupervised(EstimatorAnalysis):
    """Find clusters or components. Risk is the mean squared distance to a cluster's centre or to the reconstruction."""

    supervised = False

    analysis: Literal["unsupervised"] = analysis_field()

    @property
    def needs_response(self) -> bool:
        return False

    def stage(self, setting: Setting) -> Stage:
        return UnsupervisedStage(setting, self.sweep_length, self.integration_points)


def adjusted_rand_index(labels: Indices, classes: Indices) -> float:
    """The pairs of rows that both partitions join, on a scale from chance (0) to identical (1)."""

    def pairs(codes: Indices) -> int:
        counts = np.bincount(codes)
        return int(counts @ (counts - 1)) // 2

    both, ours, theirs = pairs(labels * (classes.max() + 1) + classes), pairs(labels), pairs(classes)
    total = len(labels) * (len(labels) - 1) // 2
    room = (ours + theirs) * total - 2 * ours * theirs
    return 2 * (both * total - ours * theirs) / room if room else 1.0


@dataclass(eq=False)
class _Found:
    measures: dict[str, Measure]
    details: list[dict[str, Any]]
    pictures: list[Picture]


class UnsupervisedStage(Stage):
    def __init__(self, setting: Setting, sweep_length: int, asked: int | None) -> None:
        self.setting, self.learner, population = setting, setting.learner(), setting.population
        self._labelled = setting.n * sweep_length <= MOST_LABELS
        variants = [each for each in setting.variants if isinstance(each, UnsupervisedEstimator)]
        self.estimator, shape = variants[0], self.learner.shape
        cells = sum(each.vectors(shape) for each in variants) * shape.inputs.width
        if (cells := cells * sweep_length // setting.values) > MOST_COORDINATES:
            raise Refusal(
                "/sweep/values" if sweep_length > 1 else "/estimator",
                f"the centres or loadings would be {cells:,} numbers, and the limit is {MOST_COORDINATES:,}; ask for "
                "fewer clusters or components, or a shorter sweep",
            )
        self.integration, points = None, 0
        if population is not None:
            with under("/estimator"):
                degree = self.learner.degree
            size = scramble_size(population, asked, _SCRAMBLE_SIZES)
            self.integration = Integration(population, degree, setting.seed, points=size, most_exact=MOST_EXACT)
            points = self.integration.points * len(self.integration.groups)
        drawn = points + setting.n * (setting.rows is None)
        describing = 2e-3 + setting.drawing_seconds(drawn) + points * setting.values * self.learner.cost.predict
        describing += 1e-7 * (cells + setting.n * setting.values)
        # Which starts are tried depends on the fit alone, so that no other setting changes the clusters.
        self._attempts = self.estimator.attempts(2 if self.learner.seconds(0) > _WORTH_SHARING_SECONDS else 1)
        self.blocks = len(self._attempts)
        self.seconds = self.learner.seconds(0) + self.blocks * describing

    def subject(self) -> dict[str, str]:
        """Distortions compare only as distances in one space."""
        space = sorted(self.estimator.features or self.setting.layout.positions), self.estimator.standardize
        return self.setting.subject() | {"loss": f"squared distance {space}"}

    @property
    def pairing(self) -> str:
        return super().pairing if self.setting.population else "unsupervised"

    def compute(self, block: int) -> _Found:
        learner = self.learner if self.blocks == 1 else replace(self.learner, variants=[self._attempts[block]])
        trained = learner.fit(self.setting.sample(), [block])
        fit, incidents, layout = trained.fit, trained.incidents(), self.setting.layout
        assert isinstance(fit, Structure)
        found = _Found({"empirical_risk": Measure.known(fit.distortion)}, [], [])
        if self.integration is not None:
            found.measures["population_risk"] = self._population_risk(self.integration, trained)
        if isinstance(fit, Clusters):
            self._describe_clusters(trained, fit, found)
        elif isinstance(fit, Components):
            self._describe_components(trained, fit, found)
        notes = [STANDARDIZED] * self.estimator.standardize
        if isinstance(fit, Clusters) and not self.setting.population and not layout.classes and trained.batch.y.size:
            notes.append(NUMERIC_RESPONSE)
        if isinstance(fit, Clusters) and not self._labelled:
            notes.append(f"The labels are left out, since the result would hold over {MOST_LABELS:,} of them.")
        for value, details in enumerate(found.details):
            details |= {"columns": trained.batch.inputs.names, "notes": [*incidents.notes(value), *notes]}
        return found

    def _population_risk(self, integration: Integration, trained: Trained) -> Measure:
        def distances(x: Array) -> Array:
            return trained.predict(x)[0, :, :, 0]

        parts = integration.integrals(distances)
        return integration.measure(parts, signal=float(trained.batch.x[0, :100].var(0).sum()))

    def _describe_clusters(self, trained: Trained, fit: Clusters, found: _Found) -> None:
        projection, y, rows = Projection(trained), trained.batch.y[0], self.setting.rows
        known = np.flatnonzero(y.any(1) if self.setting.layout.classes else [])
        agreement = []
        for value in range(self.setting.values):
            labels = fit.labels(value)
            clusters: ClusterList = {
                "labels": labels.tolist() if self._labelled else None,
                "centers": in_data_units(trained, fit.centres(value)).tolist(),
                "sizes": np.bincount(labels).tolist(),
            }
            if self._labelled and rows and rows.numbers[-1] >= len(labels):
                clusters["rows"] = rows.numbers.tolist()
            if isinstance(fit, Hierarchy):
                clusters["heights"] = fit.merges[-MOST_HEIGHTS:, 2].tolist()
            if len(known):
                agreement.append(adjusted_rand_index(labels[known], y.argmax(1)[known]))
            found.details.append({"clusters": clusters})
            found.pictures.append(projection.of_clusters(fit, value, labels))
        if len(known):
            note = f"From the {len(known):,} of {len(y):,} rows whose class is known." * (len(known) < len(y))
            found.measures["adjusted_rand_index"] = Measure.known(agreement, note=note)

    def _describe_components(self, trained: Trained, fit: Components, found: _Found) -> None:
        projection = Projection(trained)
        components = [
            {"loadings": loadings, "variance_share": share}
            for loadings, share in zip(fit.loadings.T.tolist(), fit.shares.tolist(), strict=False)
        ]
        more = {"uniquenesses": fit.uniquenesses.tolist()} if isinstance(fit, Factors) else {}
        for value, count in enumerate(fit.counts):
            found.details.append({"components": components[:count], **more})
            found.pictures.append(projection.of_components(fit, value))

    def combine(self, partials: Sequence[_Found]) -> Findings:
        best = min(partials, key=lambda found: found.measures["empirical_risk"].value[0])
        return Findings(best.measures, best.details, best.pictures.__getitem__)
