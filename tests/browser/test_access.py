import os
import re
from unittest import mock

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from playwright.sync_api import expect

from access.users.links import issue_link
from tests.support.realtime import own_database_url, web_process

PASSWORD = "a long and odd phrase"


@pytest.fixture(scope="module", autouse=True)
def database_beside_playwright():
    """Which keeps an event loop in this thread."""
    with mock.patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="1"):
        yield


@pytest.fixture
def web(environment):
    with web_process(own_database_url(), settings.SECRET_KEY) as running:
        yield running.url


def choose_password(page):
    page.get_by_label("New password").fill(PASSWORD)
    page.get_by_label("The same again").fill(PASSWORD)
    page.get_by_role("button", name="Save and log in").click()


def test_the_first_admin_invites_a_viewer_who_can_only_look(web, engine, page, check_looks):
    run = engine.fail(engine.start())
    page.goto(issue_link(None, web))
    page.get_by_label("User name").fill("root")
    choose_password(page)
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("link", name="Users").click()
    page.get_by_role("link", name="New user").click()
    page.get_by_label("User name").fill("support")
    page.get_by_label("Role in dev").select_option("Viewer")
    check_looks()
    page.get_by_role("button", name="Add user").click()
    link = re.search("/welcome/.*", page.locator("[data-copy-source]").inner_text())[0]
    page.get_by_role("button", name="Account of root").click()
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()

    page.goto(f"{web}{link}?next=/env/dev/runs/{run.id}/")
    choose_password(page)
    expect(page.get_by_role("button", name="Replay", exact=True).first).to_be_disabled()
    page.get_by_role("link", name="Events", exact=True).click()
    expect(page.get_by_role("link", name="Send").first).to_have_attribute("title", "This needs the operator role.")

    User.objects.get(username="support").delete()
    expect(page).to_have_url(f"{web}/login/?next=%2Fenv%2Fdev%2Fevents%2F")  # at the list's next poll
