"""One fit to one sample, judged on its own rows, on test rows and on the population."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NotRequired, Protocol, runtime_checkable

import numpy as np
from typing_extensions import TypedDict

from truerisk.core.analyses.canvas import Canvas
from truerisk.core.analyses.points import Predicted, known_means, places, predicted
from truerisk.core.analyses.row_losses import Verdict, confusion_of, has_confusion, judge
from truerisk.core.analyses.true_risk import TrueRisk, scramble_size
from truerisk.core.definition import about
from truerisk.core.estimate import Estimate, Measure
from truerisk.core.estimators.learner import Incidents, Learner, Trained
from truerisk.core.evidence import Picture
from truerisk.core.integration import GroupIntegral
from truerisk.core.layout import Sample
from truerisk.core.losses import Loss
from truerisk.core.populations.table import TablePopulation
from truerisk.core.results import Point
from truerisk.core.setting import Setting
from truerisk.core.study import Findings, part_of
from truerisk.core.table import Array

_SCRAMBLE_SIZES = (512, 2048)
_SHARED_BLOCKS = 2
_INTERPOLATION_TOLERANCE = 1e-8
_ROUNDING = 1e-12


class Neighbor(TypedDict):
    """A training row that votes at a point."""

    row: Annotated[int, about("Its place in the sample as given or drawn, from 0.")]
    y: Annotated[float | str, about("Its response.")]
    distance: Annotated[float, about("Its distance from the point, after any standardising.")]
    weight: Annotated[float, about("Its share of the vote. Rows tied at the k-th distance share what is left.")]


class FittedAt(Predicted):
    """One fit's prediction at a point."""

    neighbors: NotRequired[Annotated[list[Neighbor], about("For KNN at listed points: the voters, nearest first.")]]


class Confusion(TypedDict):
    """A row for each true class and a column for each predicted one. A tied vote is shared among the tied classes."""

    classes: Annotated[list[str], about("The order of the rows and of the columns.")]
    training: Annotated[list[list[float]], about("Counts of training rows.")]
    test: NotRequired[
        Annotated[list[list[float]], about("Counts of test rows, or of a cross-validation's held-out rows.")]
    ]
    population: NotRequired[Annotated[list[list[Estimate]], about("Under `zero_one` loss: joint probabilities.")]]


class FitPoint(Point):
    """The risks of one fit."""

    interpolates: Annotated[
        bool, about("Whether every residual is within 1e-8 of the largest response, or no row is misclassified.")
    ]
    confusion: NotRequired[Annotated[Confusion, about("For classes: which are mistaken for which.")]]
    at: NotRequired[Annotated[list[FittedAt], about("The fit at each point that was asked about.")]]


@runtime_checkable
class HasNeighbors(Protocol):
    def neighbors(self, point: Array) -> list[list[tuple[int, float, float]]]: ...


@dataclass(eq=False)
class Integrals:
    """Some of the groups' integrals over the population."""

    excess: list[GroupIntegral] = field(default_factory=list)
    noise: list[GroupIntegral | None] = field(default_factory=list)
    confusion: list[Array] = field(default_factory=list)
    # For a table population only.
    extras: dict[str, Measure] = field(default_factory=dict)


@dataclass(eq=False)
class Examined:
    """Everything about a fit but its integrals."""

    training: Verdict
    test: Verdict | None
    interpolates: list[bool]
    incidents: Incidents
    at: list[list[dict[str, Any]]] | None
    rows: Sample
    fitted: Array
    fits: Any


class OneFit:
    """The first block fits and examines. Where predicting far outweighs fitting, more blocks refit and integrate."""

    def __init__(self, setting: Setting, learner: Learner, loss: Loss, at: Array | None, asked: int | None) -> None:
        self.setting, self.learner, self.loss, self.at = setting, learner, loss, at
        self.canvas, population = Canvas(setting), setting.population
        self.risk = TrueRisk(learner, loss, scramble_size(population, asked, _SCRAMBLE_SIZES)) if population else None
        points = self.risk.excess.points * len(self.risk.excess.groups) if self.risk else 0
        fitting = learner.seconds(0) + (0 if setting.rows else setting.drawing_seconds(setting.n))
        integrating = points * learner.cost.predict + setting.drawing_seconds(points) + 1e-3 * bool(points)
        shared = self.risk and len(self.risk.excess.groups) > 1 and integrating > max(0.008, 1.5 * fitting)
        self.blocks = _SHARED_BLOCKS if shared else 1
        examined = setting.n + self.canvas.points + (0 if at is None else len(at))
        self.seconds = self.blocks * fitting + integrating + examined * learner.cost.predict + 5e-5 * setting.values

    def examine(self, trained: Trained, sample: Sample, numbers: Any = None, test: Sample | None = None) -> Examined:
        """`numbers` are the training rows' places in the sample as given, if KNN's neighbours are wanted."""
        values, regression = self.setting.values, self.setting.layout.classes is None
        training = judge(trained.training_chunks(), sample, self.loss, values)
        tolerance = _INTERPOLATION_TOLERANCE * abs(sample.y).max() if regression else 0
        rows, fits = self.canvas.shown_rows(sample), self.canvas.fits(trained)
        if regression and not tolerance and fits is not None:
            # Responses that are all 0 set no scale, and sin(pi*x) is 0 at 1 only up to its own rounding.
            tolerance = _ROUNDING * np.median(abs(fits[0]), axis=(0, 2))
        return Examined(
            training,
            judge(trained.chunks(test.x[0]), test, self.loss, values) if test else None,
            (training.worst <= tolerance).tolist(),
            trained.incidents(),
            None if self.at is None else self._at(trained, self.at, sample, numbers),
            rows,
            self.canvas.as_numbers(trained.predict(rows.x[0])[0]),
            fits,
        )

    def _at(self, trained: Trained, x: Array, sample: Sample, numbers: Any) -> list[list[dict[str, Any]]]:
        layout, predictions = self.setting.layout, trained.predict(x)[0]
        where = places(layout, x, known_means(self.setting, x))
        found = [predicted(layout, where, predictions[:, value]) for value in range(self.setting.values)]
        if numbers is not None and isinstance(trained.fit, HasNeighbors):
            room = self.setting.limits.max_reported_points // len(x)
            for index, point in enumerate(trained.columns(x)[0]):
                voters = trained.fit.neighbors(point)
                if sum(map(len, voters)) > room:
                    continue
                for entries, chosen in zip(found, voters, strict=True):
                    responses = layout.show(sample.y[0, [row for row, _, _ in chosen]])
                    entries[index]["neighbors"] = [
                        {"row": int(numbers[row]), "y": y, "distance": distance, "weight": weight}
                        for (row, distance, weight), y in zip(chosen, responses, strict=True)
                    ]
        return found

    def integrate(self, trained: Trained, sample: Sample, block: int) -> Integrals:
        found, risk, loss = Integrals(), self.risk, self.loss
        if risk is None:
            return found
        values, groups = self.setting.values, risk.groups
        confused = loss.bounded and has_confusion(loss, self.setting.layout.outputs, values)
        own = part_of(len(groups), block, self.blocks)
        for group, (rule, truth, noise) in zip(own, risk.grounds(own), strict=True):
            found.noise.append(noise)
            if group not in risk.excess.groups:
                continue
            excess, confusion = np.empty((len(rule.x), values)), np.zeros(())
            for rows, (predictions,) in trained.chunks(rule.x):
                excess[rows] = loss.excess(loss.scores(predictions), truth.mean[rows, None])
                if confused:
                    confusion = confusion + confusion_of(predictions, truth.mean[rows] * rule.weights[rows, None])
            found.excess.append(risk.excess.integrate(rule, excess))
            found.confusion += [confusion] * confused
            if isinstance(table := risk.population, TablePopulation):
                unseen = table.unseen(sample)
                whole = excess[unseen] + loss.irreducible(truth)[unseen, None]
                found.extras = {
                    "sample_probability": from_logarithm(table.log_probability(sample)),
                    "unseen_risk": Measure.known(rule.weights[unseen] @ whole),
                }
        return found

    def findings(self, examined: Examined, integrals: Sequence[Integrals]) -> Findings:
        values = self.setting.values
        measures = {"empirical_risk": Measure.known(examined.training.losses.measure().value)}
        if self.risk is not None:
            noise = self.risk.irreducible([part for each in integrals for part in each.noise])
            excess = self.risk.reducible([part for each in integrals for part in each.excess])
            excess = excess.doubted(examined.incidents.doubts(values))
            measures |= {"population_risk": noise + excess, "irreducible_error": noise, "reducible_error": excess}
            measures |= integrals[0].extras
        if examined.test is not None:
            measures["test_risk"] = examined.test.losses.measure()
        details: list[dict[str, Any]] = [
            {"interpolates": examined.interpolates[value], "notes": examined.incidents.notes(value)}
            for value in range(values)
        ]
        for name, column in (("confusion", self._confusions(examined, integrals)), ("at", examined.at)):
            for entry, each in zip(details, column or (), strict=False):
                entry[name] = each
        return Findings(measures, details, lambda value: self._picture(examined, value))

    def _confusions(self, examined: Examined, integrals: Sequence[Integrals]) -> list[dict[str, Any]] | None:
        if examined.training.confusion is None:
            return None
        matrices = {"training": examined.training.confusion.tolist()}
        if examined.test is not None and examined.test.confusion is not None:
            matrices["test"] = examined.test.confusion.tolist()
        if self.risk is not None and (groups := [part for each in integrals for part in each.confusion]):
            joint = Measure(np.array(groups))
            if self.risk.excess.exact is None:
                joint = replace(joint, method="quadrature", floor=1 / (len(groups) * self.risk.excess.points))
            matrices["population"] = np.reshape(np.array(joint.estimates()), groups[0].shape).tolist()
        classes = list(self.setting.layout.classes or ())
        return [
            {"classes": classes, **{name: each[value] for name, each in matrices.items()}}
            for value in range(self.setting.values)
        ]

    def _picture(self, examined: Examined, value: int) -> Picture:
        fits = None if examined.fits is None else examined.fits[:, :, value]
        return self.canvas.picture(examined.rows, fits, examined.fitted[:, value])


def from_logarithm(logarithm: float) -> Measure:
    value = np.exp(logarithm)
    lost = value < np.finfo(float).tiny and logarithm > -np.inf
    return Measure.known(value, note=f"Below floating-point range: it is 10^{logarithm / np.log(10):.9g}." * bool(lost))
