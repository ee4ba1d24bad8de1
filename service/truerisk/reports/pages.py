"""The report pages and the list of runs. They hold no script, and load nothing but their own figures."""

import json
import shlex
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from truerisk.core.study import FinishedRun
from truerisk.reports import listings, sentences
from truerisk.reports.figures import figures_of
from truerisk.reports.figures.comparison import Compared
from truerisk.reports.rounding import written
from truerisk.reports.tables import tables_of
from truerisk.reports.view import RunView, headline_metric, metric_title, run_title

_STYLE = (files(__package__) / "templates" / "style.css").read_text(encoding="utf-8")
CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src 'sha256-{b64encode(sha256(_STYLE.encode()).digest()).decode()}'; "
    "img-src 'self' data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
# A longer request is fetched from the service, since a shell limits an argument's length.
_LONGEST_QUOTED_REQUEST = 20_000
_NOT_ASKED = ("name", "tags", "expires_in")
_METHODS = {"exact": "exact", "quadrature": "quadrature", "monte_carlo": "Monte Carlo", "resampling": "resampling"}


@dataclass(frozen=True)
class Service:
    """How a reader reaches the service."""

    url: str
    needs_key: bool

    def curl(self, path: str, *options: str) -> str:
        key = ['-H "Authorization: Bearer $TRUERISK_API_KEY"'] * self.needs_key
        return " \\\n  ".join([f"curl {shlex.quote(self.url + path)}", *key, *options])


@dataclass(frozen=True)
class ListedRun:
    """A line of the list of runs."""

    id: str
    name: str | None
    analysis: str
    estimator: str | None
    status: str
    created_at: datetime
    error: str | None
    metrics: Mapping[str, Any]


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"written": written, "brief": listings.brief, "metric_title": metric_title}
    environment.globals |= {"style": _STYLE, "run_title": run_title, "headline_metric": headline_metric}
    return environment


def _page(template: str, **values: Any) -> bytes:
    return _templates().get_template(template).render(values).encode()


def _alts(subject: RunView | Compared) -> dict[str, str]:
    return {name: make().alt for name, make in figures_of(subject).items()}


def _asked(run: FinishedRun, left_out: Sequence[str]) -> dict[str, list[str]]:
    return {
        field: lines for field, lines in listings.asked(run.request).items() if field not in (*_NOT_ASKED, *left_out)
    }


def repeating_call(run: FinishedRun, service: Service) -> str:
    """A shell command that posts the run's request again."""
    members = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in run.request.items())
    body, as_json = "{" + ",\n    ".join(members) + "}", "-H 'Content-Type: application/json'"
    if len(body) <= _LONGEST_QUOTED_REQUEST:
        return service.curl("/v1/runs", as_json, f"-d {shlex.quote(body)}")
    return f"{service.curl(f'/v1/runs/{run.id}')} |\njq -c .request |\n{service.curl('/v1/runs', as_json, '-d @-')}"


def run_page(run: FinishedRun, service: Service) -> bytes:
    view = RunView.of(run)
    kind = run_title(view.analysis, run.request.get("estimator", {}).get("kind"))
    notes = [f"{view.title_of(name)}: {each['note']}" for name, each in view.metrics.items() if "note" in each]
    return _page(
        "run.html",
        title=run.name or kind,
        kind=kind,
        path=f"/v1/runs/{run.id}",
        query="",
        view=view,
        methods=_METHODS,
        sentences=sentences.about_run(view),
        notes=[*notes, *run.result["notes"]],
        figures=_alts(view),
        listings=list(listings.of_run(view)),
        tables=tables_of(run.result),
        asked=_asked(run, ()),
        call=repeating_call(run, service),
    )


def comparison_page(runs: Sequence[FinishedRun], service: Service) -> bytes:
    compared, query = Compared(runs), "?" + urlencode([("run", run.id) for run in runs])
    return _page(
        "comparison.html",
        title=f"Comparison of {len(runs)} runs",
        path="/v1/comparison",
        query=query,
        compared=compared,
        asked=_asked(runs[0], compared.comparison.differing_inputs),
        sentences=list(sentences.about_comparison(compared)),
        notes=compared.comparison.notes,
        figures=_alts(compared),
        listings=list(listings.of_comparison(compared)),
        call=service.curl(f"/v1/comparison{query}"),
    )


def home_page(runs: Sequence[ListedRun], next_cursor: str | None) -> bytes:
    return _page("home.html", title="Recent runs", runs=runs, next_cursor=next_cursor)
