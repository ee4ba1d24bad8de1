"""No stored run may make a figure, a table or a page fail."""

import pytest

from tests.core.requests import finish
from tests.reports import varied
from truerisk.core.errors import Failure, Refusal
from truerisk.reports.figures import figures_of
from truerisk.reports.view import RunView

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:truerisk.reports")


@pytest.fixture(scope="module")
def runs():
    return list(varied.finished(range(400)))


def test_the_varied_requests_reach_every_analysis_and_nearly_every_figure(runs):
    assert len({run.result["analysis"] for run in runs}) == 7
    assert len({name for run in runs for name in figures_of(RunView.of(run))}) >= 20


def test_every_run_has_figures_tables_and_a_page(runs):
    for index, run in enumerate(runs):
        varied.check_run(run, ["svg"] * (index % 2 == 0) + ["png"] * (index % 16 == 0))


def test_any_runs_can_be_compared(runs):
    for run, other in zip(runs[::4], runs[1::4], strict=False):
        varied.check_comparison([run, other], [])
        try:
            again = finish(run.request | {"seed": 1}, run_id="again")
        except (Refusal, Failure):
            again = run
        varied.check_comparison([run, again, run])
