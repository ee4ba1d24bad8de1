"""A finished run as figures and pages read it, and the words that they use for its parts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from truerisk.core.estimate import Estimate
from truerisk.core.estimators.base import BaseEstimator, Direction
from truerisk.core.evidence import Evidence, Picture
from truerisk.core.methods import ESTIMATORS
from truerisk.core.results import RANKING_METRICS
from truerisk.core.study import FinishedRun
from truerisk.reports.rounding import plain

_METRICS = {
    "empirical_risk": "Training risk",
    "population_risk": "True risk",
    "irreducible_error": "Noise floor",
    "reducible_error": "Reducible error",
    "cv_risk": "Cross-validated risk",
    "median_risk": "Median true risk",
    "bias_squared": "Bias²",
    "bias_squared_plus_noise": "Bias² + noise",
    "bayes_error": "Bayes error",
    "bayes_error_lower": "Lower bound",
    "bayes_error_upper": "Upper bound",
    "nearest_neighbor_limit": "Limit of 1-NN",
    "unseen_risk": "Risk at unseen values",
    "r_squared": "R²",
    "adjusted_r_squared": "Adjusted R²",
    "f_p_value": "p-value of F",
    "residual_sd": "Residual sd",
    "adjusted_rand_index": "Adjusted Rand index",
    **{name: name for name in "abc"},
}
_LOSSES = {"squared": "Mean squared error", "zero_one": "Error rate", "brier": "Brier loss", "log": "Log loss"}
_ANALYSES = {
    "risk": "Risk of one fit",
    "bias_variance": "Bias and variance",
    "bayes_error": "Bayes error rate",
    "cross_validation": "Cross-validation",
    "unsupervised": "Unsupervised learning",
}
_KINDS = {each.model_fields["kind"].annotation.__args__[0]: each for each in ESTIMATORS}  # type: ignore[union-attr]


def metric_title(name: str) -> str:
    return _METRICS.get(name) or name.replace("_", " ").capitalize()


def in_a_sentence(title: str) -> str:
    return title if title.startswith(("Bayes", "R²")) else title[0].lower() + title[1:]


def run_title(analysis: str, kind: str | None) -> str:
    """For a run without a name."""
    title = _ANALYSES.get(analysis) or analysis.capitalize()
    return f"{title}: {_KINDS[kind].traits.title}" if kind in _KINDS else title


def headline_metric(metrics: Mapping[str, Any]) -> str | None:
    """The one metric that stands for a run."""
    preferred = (*RANKING_METRICS, "minimum_risk", "r_squared", "bayes_error_upper", "empirical_risk", *metrics)
    return next((name for name in preferred if name in metrics), None)


@dataclass(frozen=True, eq=False)
class RunView:
    request: Mapping[str, Any]
    result: Mapping[str, Any]
    evidence: Evidence

    @classmethod
    def of(cls, run: FinishedRun) -> "RunView":
        return cls(run.request, run.result, Evidence.model_validate(run.evidence))

    @property
    def analysis(self) -> str:
        return self.result["analysis"]

    @property
    def metrics(self) -> Mapping[str, Estimate]:
        return self.result["metrics"]

    @property
    def sweep(self) -> Mapping[str, Any]:
        """Empty if there is none."""
        return self.result.get("sweep") or {}

    @property
    def picture(self) -> Picture | None:
        return next(iter(self.evidence.pictures), None)

    @property
    def estimator(self) -> type[BaseEstimator] | None:
        return _KINDS.get(self.request.get("estimator", {}).get("kind"))

    @property
    def learns(self) -> bool:
        return self.estimator is not None and self.estimator.traits.flexibility != "none"

    @property
    def larger_is(self) -> Direction | None:
        """What a larger value of the swept parameter does to the estimator."""
        if self.estimator is None:
            return None
        return self.estimator.sweepable().get(self.sweep.get("parameter", ""))

    @property
    def loss_title(self) -> str:
        if self.analysis == "unsupervised":
            return "Mean squared distance"
        return _LOSSES[self.request.get("loss") or ("zero_one" if self.analysis == "bayes_error" else "squared")]

    def title_of(self, metric: str) -> str:
        bayes = metric == "irreducible_error" and self.request.get("loss") == "zero_one"
        return metric_title("bayes_error" if bayes else metric)

    def setting(self, point: int | None = None) -> str:
        """Such as `k = 5`, for a point of the sweep: by default the one that `metrics` repeats."""
        if not self.sweep:
            return ""
        value = self.sweep["points"][self.evidence.headline if point is None else point]["value"]
        return f"{self.sweep['parameter'].removeprefix('population.')} = {plain(value)}"

    def titled(self, subject: str, point: int | None = None) -> str:
        """A figure's title, for one point of the sweep."""
        return self.captioned(subject, self.setting(point))

    def captioned(self, subject: str, setting: str = "") -> str:
        """A figure's title. It leaves out the run's name, which can change and which a share must not show."""
        about = ", ".join(filter(None, [self.estimator.traits.title if self.estimator else "", setting]))
        return f"{subject} ({about})" if about else subject
