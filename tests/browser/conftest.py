import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.chromium import find_chromium

# Tests make requests fail on purpose, and check what the page then says.
FAILED_REQUEST = re.compile("Failed to load resource|htmx:(afterRequest|sendError)")
FIND_SERIOUS_VIOLATIONS = """async () => {
    const rules = axe._audit.rules.filter(rule => rule.enabled && !rule.tags.includes("experimental"))
    const runOnly = rules.filter(rule => ["serious", "critical"].includes(rule.impact)).map(rule => rule.id)
    const firstRows = {exclude: "tbody > tr:nth-child(n + 9)"}
    const found = await axe.run(firstRows, {runOnly, resultTypes: ["violations"], selectors: false, preload: false})
    return found.violations.map(({id, nodes}) => [id, nodes[0].html])
}"""

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=find_chromium(), args=["--disable-gpu", "--disable-software-rasterizer"]
        )


@pytest.fixture
def page(browser):
    """A page on which any script error or breach of the content security policy fails the test."""
    problems = []
    with browser.new_context(
        viewport={"width": 1440, "height": 900}, timezone_id="Europe/Berlin", reduced_motion="reduce"
    ) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "console",
            lambda line: line.type == "error" and not FAILED_REQUEST.match(line.text) and problems.append(line),
        )
        yield page
    assert problems == []


@pytest.fixture
def check_looks(page):
    def check():
        """In both themes, wide and narrow: no serious accessibility finding, and nothing spills sideways."""
        page.evaluate(Axe().axe_script)
        for scheme, width in (("dark", 390), ("light", 1440)):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate(FIND_SERIOUS_VIOLATIONS) == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width

    return check
