"""Getting every affected run through exactly once more, with the real SDK and the real worker."""

from collections import Counter
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.support.waiting import wait_for


def fail_orders(server, app, count, broken_step):
    """Each side effect is noted in `app.seen`. Returns what mends the app."""
    broken = {broken_step}

    @app.function(name="Checkout", retries=0)
    def checkout(ctx):
        def act(step):
            if step in broken:
                raise ConnectionError(f"Order {ctx.event.data['order']} got 503 Service Unavailable")
            app.seen.append((step, ctx.event.data["order"]))

        for step in ("charge-card", "send-email"):
            ctx.step.run(step, act, step)

    app.sync()
    server.http.post("/e/test", json=[{"name": app.event(), "data": {"order": 1000 + n}} for n in range(count)])
    wait_for(lambda: server.get("functions", app=app.id)["items"][0]["failed"] == count, 90)
    return broken.clear


def each_once(count):
    return Counter((step, 1000 + number) for step in ("charge-card", "send-email") for number in range(count))


@pytest.mark.parametrize(("broken_step", "count"), [("charge-card", 247), ("send-email", 60)])
def test_select_all_replay_and_read_that_all_recovered(page, check_looks, server, app, broken_step, count):
    fail_orders(server, app, count, broken_step)()
    failures = f"{server.url}/env/dev/runs/?status=failed&app={app.id}"
    page.goto(failures)
    page.get_by_role("checkbox", name="Select the runs shown").check()
    expect(page.get_by_text("50 selected")).to_be_visible()
    page.get_by_role("button", name=f"Select all {count} matching").click()
    page.get_by_role("button", name="Replay", exact=True).click()

    if broken_step == "send-email":
        expect(page.get_by_text(f"charge-card already succeeded in {count} of these")).to_be_visible()
        expect(page.get_by_text("These steps will run again")).to_be_visible()
        page.get_by_label("From each run's failed step").check()
        expect(page.get_by_text("These steps will run again")).to_be_hidden()
        page.get_by_text("Canary, rate and brake").click()
        page.get_by_label("Canary").fill("2")
        page.get_by_label("Brake").fill("3")
        check_looks()
    page.get_by_label("Reason").fill("The provider is back")
    page.get_by_role("button", name=f"Replay {count} runs").dblclick()
    expect(page.get_by_role("link", name=f"Completed {count}")).to_be_visible(timeout=90_000)
    expect(page.locator("#bulk-state")).to_have_text("Finished")
    assert Counter(app.seen) == each_once(count)

    page.get_by_role("link", name="See them now").click()
    expect(page.locator("main")).to_contain_text(f"{count} failed: {count} recovered")
    page.get_by_role("checkbox", name="Select the runs shown").check()
    page.get_by_role("button", name="Replay", exact=True).click()
    expect(page.get_by_role("heading", name="Nothing to replay")).to_be_visible()


def test_tick_some_runs_and_cancel_them(page, check_looks, server, app):
    app.function(name="Nap")(lambda ctx: ctx.step.sleep("nap", timedelta(hours=1)))
    ids = [app.play("sleeping")["run_id"] for _ in range(4)]
    page.goto(f"{server.url}/env/dev/runs/?app={app.id}")
    page.get_by_role("checkbox", name=ids[0]).check()
    page.get_by_role("checkbox", name=ids[2]).click(modifiers=["Shift"])
    expect(page.get_by_text("3 selected")).to_be_visible()
    check_looks()
    page.get_by_role("button", name="Cancel runs").click()
    page.get_by_role("button", name="Cancel 3 runs").click()
    expect(page.locator("#bulk-state")).to_have_text("Finished")
    check_looks()
    assert [server.get(f"runs/{run_id}")["status"] for run_id in ids] == ["cancelled"] * 3 + ["sleeping"]
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Bulk actions").click()
    expect(page.get_by_role("link", name="Cancel 3 runs").first).to_be_visible()
    page.get_by_role("link", name="Audit log").click()
    expect(page.get_by_text("Cancel 3 runs").first).to_be_visible()
    check_looks()
