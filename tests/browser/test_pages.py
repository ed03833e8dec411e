import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.support.sdk import SdkApp
from tests.support.server import Server


@pytest.fixture
def waiting_app(app):
    @app.function()
    def approve(ctx):
        app.note(ctx, {"asked": True}, "ask-" + "very-long-" * 20)
        return ctx.step.wait_for_event("approval", event=app.event("ok"), timeout=timedelta(hours=1)).data

    app.sync()
    return app


def test_an_empty_console_says_how_to_connect_and_fills_by_itself(page, check_looks, migrated_dir):
    with Server("dev", "--data-dir", migrated_dir) as server, SdkApp(server, signing_key=None) as app:
        page.goto(server.url)
        expect(page.get_by_text(f"INNGEST_DEV={server.url}")).to_be_visible()
        check_looks()
        app.function(name="Greet")(lambda ctx: "hello")
        app.sync()
        expect(page.get_by_text("1 function ready to run")).to_be_visible()
        check_looks()
        page.get_by_role("link", name="Runs", exact=True).click()
        expect(page.get_by_text("No runs yet")).to_be_visible()
        app.send()
        expect(page.get_by_role("row", name="Greet")).to_contain_text("Completed")
        page.get_by_role("link", name="Apps").click()
        check_looks()
        server.interrupt()
        expect(page.get_by_role("alert")).to_contain_text("Stepwell cannot be reached")


def test_send_an_event_and_follow_it_to_a_run_that_updates_live(page, check_looks, server, waiting_app):
    page.goto(f"{server.url}/events/")
    page.get_by_role("link", name="Send event").click()
    page.get_by_label("Name").fill(waiting_app.event())
    page.get_by_label("Payload").fill('{"id": 1234567890123456789')
    page.get_by_role("button", name="Send event").click()
    expect(page.locator("#problem")).to_contain_text("not valid JSON")
    check_looks()
    page.get_by_label("Payload").fill(page.get_by_label("Payload").input_value() + "}")
    page.get_by_role("button", name="Send event").click()
    expect(page.locator(".json-scalar")).to_have_text("1234567890123456789")
    expect(page.locator("#effects")).to_contain_text("Waiting")
    check_looks()

    page.get_by_role("link", name="approve").click()
    expect(page.get_by_text(f"approval waits for the event {waiting_app.event('ok')}")).to_contain_text(
        re.compile("CES?T")
    )
    check_looks()
    page.get_by_role("row", selected=True).focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="Detail")).to_contain_text('"asked": true')
    waiting_app.send({"by": "ops"}, to="ok")
    expect(page.locator("#run-status")).to_have_text("Completed")
    expect(page.get_by_role("row", selected=True)).to_be_focused()
    expect(page.get_by_role("button", name="Replay")).to_be_enabled()


def test_cancel_asks_first(page, server, waiting_app):
    run_id = waiting_app.play("waiting")["run_id"]
    page.goto(f"{server.url}/env/dev/runs/{run_id}/")
    page.get_by_role("button", name="Cancel", exact=True).click()
    page.get_by_role("button", name="Go back").click()
    assert server.get(f"runs/{run_id}")["status"] == "waiting"
    page.get_by_role("button", name="Cancel", exact=True).click()
    page.get_by_role("button", name="Cancel run").click()
    expect(page.locator("#run-status")).to_have_text("Cancelled")


def test_the_runs_list_filters_pages_and_updates_without_moving(page, server, waiting_app):
    first = waiting_app.play("waiting", {"order": "A-1"})["run_id"]
    page.goto(f"{server.url}/env/dev/runs/?app={waiting_app.id}")
    rows = page.locator("#rows > tr")
    server.http.post("/e/test", json=[{"name": waiting_app.event()}] * 60)
    expect(page.get_by_role("link", name="50+ new runs")).to_be_visible()
    server.http.post(f"/api/runs/{first}/cancel")
    expect(rows).to_contain_text(["Cancelled"])
    expect(rows).to_have_count(1)

    page.get_by_role("link", name="50+ new runs").click()
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="Load more").click()
    expect(rows).to_have_count(61)
    expect(page.get_by_role("link", name="Load more")).to_have_count(0)

    page.get_by_text("Status", exact=True).first.click()
    page.get_by_role("checkbox", name="Cancelled").check()
    expect(page).to_have_url(f"{server.url}/env/dev/runs/?status=cancelled&app={waiting_app.id}")
    expect(rows).to_have_count(1)
    page.get_by_role("searchbox").fill("B-2")
    expect(page.get_by_text("No runs match in the last 24h")).to_be_visible()
    page.go_back()
    expect(rows).to_have_count(50)
    expect(page.get_by_role("searchbox")).to_have_value("")

    page.get_by_text("Custom").click()
    page.get_by_label("From").fill("2026-02-02T00:00")
    page.get_by_label("Until").fill("2026-01-01T00:00")
    expect(page.locator("#results")).to_contain_text("The range ends before it begins")


def test_the_theme_and_time_zone_can_be_chosen(page, server):
    page.goto(f"{server.url}/env/dev/apps/")
    page.get_by_role("button", name="Europe/Berlin").click()
    expect(page.get_by_role("button", name="UTC", exact=True)).to_be_visible()
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 23, 28)")
