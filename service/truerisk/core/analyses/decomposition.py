"""Risk over many training samples from a population, split into noise, bias and variance."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from truerisk.core.analyses.groups import Group
from truerisk.core.analyses.main_prediction import Terms, bias_name, by_half_samples, terms_of, variance_name
from truerisk.core.analyses.median import median_of
from truerisk.core.analyses.points import places, shown
from truerisk.core.analyses.replicates import PICTURED_REPLICATES, Block, Replicates
from truerisk.core.errors import under
from truerisk.core.estimate import Measure, tabulate
from truerisk.core.evidence import Picture
from truerisk.core.integration import GROUPS
from truerisk.core.study import Findings, Stage
from truerisk.core.table import Array
from truerisk.core.tails import UNSETTLED, WIDENED, Tail, tail_of

Measures = dict[str, Measure]


class DecompositionStage(Stage):
    conditional = False

    def __init__(self, replicates: Replicates) -> None:
        self.replicates, self.setting, self.loss = replicates, replicates.setting, replicates.loss
        self.blocks, self.seconds = replicates.blocks, replicates.seconds
        self.learns = replicates.learner.learns

    def compute(self, block: int) -> Block:
        return self.replicates.compute(block)

    def combine(self, partials: Sequence[Block]) -> Findings:
        groups = [group for block in partials for group in block.groups]
        risk, loss, values = self.replicates.risk, self.loss, self.setting.values
        counts = np.array([group.count for group in groups], dtype=float)
        incidents = reduce(add, (block.incidents for block in partials))
        kept = [np.concatenate(group.excess_risks) for group in groups]
        excess_risks = np.concatenate(kept)
        noise = risk.irreducible([group.noise for group in groups], counts).folded(GROUPS)
        integrals = risk.reducible([group.excess for group in groups if group.excess], counts).folded(GROUPS)
        doubts: dict[str, Any] = incidents.doubts(values)
        excess, widened = self._term(integrals, 0), np.zeros(values, dtype=bool)
        if self.learns and not loss.bounded:
            tail = self._tail(excess_risks, noise)
            excess, widened = tail.applied_to(excess), (tail.widening > 2) & ~tail.unsettled
            doubts[UNSETTLED] = tail.unsettled
        excess = excess.doubted(doubts)
        median = total = noise + excess
        if self.learns:
            group_of = np.repeat(np.arange(len(kept)) % GROUPS, [len(each) for each in kept])
            median = noise + median_of(excess_risks, group_of).doubted(incidents.doubts(values))
        measures = {
            "empirical_risk": self._training(groups, counts),
            "population_risk": total,
            "irreducible_error": noise,
            "reducible_error": excess,
            **self._bias_and_variance(groups, counts, integrals, excess, excess_risks),
            "median_risk": median,
        }
        details: list[dict[str, Any]] = [
            {"replicates": self.replicates.count, "notes": incidents.notes(value) + [WIDENED] * int(widened[value])}
            for value in range(values)
        ]
        for entry, at in zip(details, self._at(groups, counts, doubts), strict=False):
            entry["at"] = at
        return Findings(measures, details, lambda value: self._picture(partials, value))

    def _training(self, groups: Sequence[Group], counts: Array) -> Measure:
        risk, training = self.replicates.risk, self._over_groups([group.training for group in groups], counts)
        training = training if risk.population.finite_support is None else self._allowing_rarer(training)
        if self.loss.bounded:
            return training
        each = np.concatenate([batch for group in groups for batch in group.training_risks])
        return tail_of(each, risk.signal).applied_to(training)

    def _tail(self, excess_risks: Array, noise: Measure) -> Tail:
        """What the replicates' risks show of wild fits, or what the estimator knows of those that they all missed."""
        risk, learner = self.replicates.risk, self.replicates.learner
        tail = tail_of(excess_risks + noise.value, risk.signal)
        if risk.population.finite_support is not None or self.replicates.fixed_design or not noise.value.any():
            return tail
        least = [variant.least_widening(learner.shape) for variant in learner.variants]
        return replace(tail, widening=np.maximum(tail.widening, least))

    def _bias_and_variance(
        self, groups: Sequence[Group], counts: Array, integrals: Measure, excess: Measure, excess_risks: Array
    ) -> Measures:
        loss = self.loss
        terms = (
            {"bias_squared": self._term(integrals, 1)} if loss.quadratic else self._by_main_prediction(groups, counts)
        )
        terms = self._with_variance(terms, excess)
        if self.learns and loss.quadratic:
            terms["bias_squared"] = terms["bias_squared"].with_error_at_least(_least_bias_error(counts, excess_risks))
        if self.learns and loss.bounded:
            terms["variance_rate"] = self._allowing_rarer(terms["variance_rate"])
        return terms

    def _over_groups(self, means: Sequence[Any], counts: Array) -> Measure:
        floor = 0.0 if len(counts) > 1 else np.nan
        return Measure(np.array(means), "monte_carlo", counts, floor).folded(GROUPS)

    def _term(self, integrals: Measure, index: int) -> Measure:
        """One of the terms that were integrated together. A doubt about the excess risk holds for its parts."""
        term = replace(integrals.entry(index), doubts=integrals.entry(0).doubts)
        if not self.learns:
            return term
        return self._allowing_rarer(
            replace(term, method="monte_carlo", floor=term.floor if self.replicates.groups > 1 else np.nan)
        )

    def _allowing_rarer(self, term: Measure) -> Measure:
        """Replicates that all agree cannot rule out a rarer fit, which could be wrong everywhere."""
        agreed = np.ptp(term.groups, axis=0) <= 1e-12 * abs(term.value)
        if not agreed.any():
            return term
        return replace(term, floor=np.maximum(term.floor, agreed * self.replicates.risk.reach / self.replicates.count))

    def _with_variance(self, terms: Measures, excess: Measure) -> Measures:
        """The terms, with a bias that is never negative, and a variance that takes the rest of the excess risk."""
        loss, name = self.loss, bias_name(self.loss)
        if not self.learns:
            nothing = Measure.known(np.zeros_like(excess.value))
            rates = {"variance_rate": nothing} if loss.bounded else {}
            return terms | {name: excess, variance_name(loss): nothing} | rates
        bias = terms[name]
        clipped = np.clip(bias.value, 0, None if loss.bounded else np.where(excess.value >= 0, excess.value, np.inf))
        found = {name: bias.moved_to(clipped), variance_name(loss): (excess - bias).moved_to(excess.value - clipped)}
        found |= {key: term for key, term in terms.items() if key != name}
        return {key: term.doubted(excess.doubts) for key, term in found.items()}

    def _by_main_prediction(self, groups: Sequence[Group], counts: Array) -> Measures:
        common, rules = self.replicates.common, self.replicates.common_rules
        assert common is not None
        with under("/population"):
            mean = self.replicates.population.truth(self.replicates.common_points).mean
        scores = self._over_groups([group.common_scores for group in groups], counts)
        weights = np.concatenate([rule.weights for rule in rules]) / len(rules)

        def integrated(mean_scores: Array) -> Terms:
            return {name: weights @ term for name, term in terms_of(self.loss, mean_scores, mean).items()}

        found = by_half_samples(scores, integrated, self.loss)
        for name, term in terms_of(self.loss, scores.value, mean).items():
            parts = [common.integrate(*pair) for pair in zip(rules, np.split(term, len(rules)), strict=True)]
            integral = common.measure(parts)
            found[name] = replace(found[name], floor=np.hypot(found[name].floor, integral.std_error))
            found[name] = (
                found[name] if self.learns else Measure.known(integral.value, integral.method, integral.std_error)
            )
        return found

    def _at(self, groups: Sequence[Group], counts: Array, doubts: dict[str, Any]) -> list[list[dict[str, Any]]]:
        x, mean, layout = self.replicates.at, self.replicates.at_means, self.setting.layout
        if x is None or mean is None:
            return []
        noise = Measure.known(self.loss.irreducible(self.replicates.population.truth(x))[:, None])
        excess = self._over_groups([group.at_excess for group in groups], counts).doubted(doubts)
        scores = self._over_groups([group.at_scores for group in groups], counts)
        if self.learns:
            terms = by_half_samples(scores, lambda mean_scores: terms_of(self.loss, mean_scores, mean), self.loss)
        else:
            excess = Measure.known(excess.value)
            terms = {name: Measure.known(term) for name, term in terms_of(self.loss, scores.value, mean).items()}
        measures = {"population_risk": noise + excess, "irreducible_error": noise, **self._with_variance(terms, excess)}
        values = self.setting.values
        metrics, where = tabulate(measures, (len(x), values)), places(layout, x, mean)
        listed = dict(sorted(pair for group in groups for pair in group.listed.items()))
        found = []
        for value in range(values):
            main = shown(layout, self.loss.main(scores.value[:, value]))
            each = zip(*(shown(layout, own[:, value]) for own in listed.values()), strict=True)
            found.append(
                [
                    {**place, "prediction": typical, "predictions": list(own), "metrics": at_point}
                    for place, typical, own, at_point in zip(where, main, each, metrics[value::values], strict=True)
                ]
            )
        return found

    def _picture(self, partials: Sequence[Block], value: int) -> Picture:
        fits = [block.fits[:, :, value] for block in partials if block.fits is not None]
        return self.replicates.canvas.picture(
            partials[0].rows, np.concatenate(fits)[:PICTURED_REPLICATES] if fits else None
        )


def _least_bias_error(counts: Array, excess_risks: Array) -> Array:
    """A group's squared bias is skewed like a χ², so groups that all fall low also understate the error.

    For normal fits, the variance of a group of m is at least that of one replicate's risk over m(m − 1).
    """
    return np.sqrt(excess_risks.var(0) * (counts / (counts - 1)).sum()) / counts.sum()
