"""The explorer and the pages in headless Chromium."""

import json
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from benchmarks.server import running
from tests.workloads import TINY, post


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@contextmanager
def watched(browser, server, **options):
    """A tab that must show no error and ask nothing of any other host."""
    faults = []

    def guard(route):
        if route.request.url.startswith(f"{server.url}/"):
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    with browser.new_context(base_url=server.url, **options) as context:
        context.set_default_timeout(90_000)
        context.route("**/*", guard)
        tab = context.new_page()
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("pageerror", faults.append)
        yield tab
    assert faults == []


def assert_whole(tab):
    """Its figures have loaded, its style applies, and nothing sticks out sideways."""
    widths = tab.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert widths and all(widths)
    assert tab.evaluate("getComputedStyle(document.querySelector('nav')).display") == "flex"
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_an_example_runs_from_the_explorer_and_its_report_opens(browser, server):
    with watched(browser, server) as tab:
        tab.goto("/")
        tab.get_by_role("link", name="explorer", exact=True).click()
        tab.click("#operations-Runs-create_run .opblock-summary-control")
        tab.click("button.try-out__btn")
        with tab.expect_response(f"{server.url}/v1/runs") as answer:
            tab.click("button.execute")
        run = json.loads(answer.value.body())
        tab.request.get(run["links"]["self"], headers={"Prefer": "wait=60"})
        tab.goto(run["links"]["report"])
        assert "true risk" in tab.inner_text("main")
        assert_whole(tab)


def test_on_a_phone_a_key_opens_the_runs_their_comparison_and_a_report(browser):
    with running(workers=1) as server:
        with server.client("class") as client:
            for degree in (1, 3):
                post(client, TINY | {"estimator": {"kind": "polynomial", "degree": degree}, "name": "w" * 200})
        credentials = {"username": "", "password": server.key("class")}
        with watched(browser, server, viewport={"width": 360, "height": 700}, http_credentials=credentials) as tab:
            tab.goto("/")
            assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
            for box in tab.get_by_role("checkbox").all():
                box.check()
            tab.get_by_role("button", name="Compare").click()
            tab.wait_for_url("**/v1/comparison/report?*")
            assert_whole(tab)
            tab.locator("ol a").first.click()
            tab.wait_for_url("**/v1/runs/*/report")
            assert_whole(tab)
            assert "$TRUERISK_API_KEY" in tab.inner_text("pre") and credentials["password"] not in tab.content()
