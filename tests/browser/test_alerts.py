import json

from playwright.sync_api import expect

from tests.support.upstream import Upstream
from tests.support.waiting import wait_for


def test_a_real_app_s_failure_reaches_a_channel_and_is_muted(page, check_looks, server, app):
    @app.function(retries=0)
    def charge(ctx):
        raise ValueError("declined")

    app.play("failed")
    with Upstream(lambda _: (200, b"")) as receiver:
        page.goto(f"{server.url}/env/dev/settings/channels/new/")
        page.get_by_label("Name").fill(app.id)
        page.get_by_label("URL").fill(f"{receiver.url}/s3cret")
        page.get_by_role("button", name="Add channel").click()
        page.get_by_role("button", name=f"Test {app.id}").click()
        expect(page.get_by_text("took the test message")).to_be_visible()

        page.goto(f"{server.url}/env/dev/alerts/rules/new/")
        page.get_by_label("App", exact=True).fill(app.id)
        page.get_by_label("Minimum runs").fill("1")
        page.get_by_role("button", name="Add rule").click()
        expect(page.locator("#firing")).to_contain_text("100% of runs failed in 15m (1 of 1)")
        check_looks()
        page.locator("#firing").get_by_role("button", name="Mute").click()
        page.get_by_role("dialog").get_by_role("button", name="Mute").click()
        expect(page.locator("#firing")).to_contain_text("muted until")

        message = json.loads(wait_for(lambda: receiver.requests[1:])[0].body)
        page.goto(message["evidence_url"])
        expect(page.locator("#rows > tr")).to_have_count(1)

    rule_id = server.get(f"alerts/{message['alert_id']}")["rule_id"]
    server.http.delete(f"/api/alert-rules/{rule_id}").raise_for_status()
    page.goto(f"{server.url}/env/dev/settings/channels/")
    page.get_by_role("button", name=f"Delete {app.id}").click()
    page.get_by_role("button", name="Delete channel").click()
    expect(page.get_by_text("None yet")).to_be_visible()
