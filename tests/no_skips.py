"""A pytest plugin: when CI is set, a skipped test fails, so that a missing program cannot hide one."""

import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return strictly((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return strictly((yield))


def strictly(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr[-1]}"
    return report
