import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.chromium import find_chromium

# Tests make requests fail on purpose, and check what the page then says.
FAILED_REQUEST = re.compile("Failed to load resource|htmx:(afterRequest|sendError)")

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
        for scheme, width in (("dark", 390), ("light", 1440)):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            page.set_viewport_size({"width": width, "height": 900})
            found = Axe().run(page).response["violations"]
            assert [
                (one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")
            ] == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width

    return check
