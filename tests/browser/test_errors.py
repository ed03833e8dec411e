"""From the Errors page to a ledger with nothing left to do, with the real SDK and the real worker."""

from datetime import timedelta

import inngest
from playwright.sync_api import expect

from tests.support.waiting import wait_for


def test_replay_a_group_dismiss_the_rest_and_cancel_its_retries(page, check_looks, server, app):
    refused, postponed = set(range(500, 506)), {506}

    @app.function(name="Checkout", retries=1)
    def checkout(ctx):
        def charge(order):
            if order in postponed:
                raise inngest.RetryAfterError(f"Order {order} is early", timedelta(hours=1))
            if order in refused:
                raise ConnectionError(f"Order {order} of ${order}.00 got 503 Service Unavailable")
            app.seen.append(order)

        ctx.step.run("charge-card", charge, ctx.event.data["order"])

    for order in range(500, 507):
        app.send({"order": order})
    wait_for(lambda: [(one["failed"], one["retrying"]) for one in errors_of(server, app)] == [(6, 0), (0, 1)])
    page.goto(f"{server.url}/errors/?app={app.id}")
    expect(page.get_by_role("row", name="ConnectionError")).to_contain_text("6 not replayed")
    check_looks()

    page.get_by_role("link", name="Order * of * got 503 Service Unavailable").click()
    expect(page.get_by_text("Network or timeout.")).to_be_visible()
    ledger = page.get_by_role("region", name="Recovery")
    refused &= {503}
    with page.context.new_page() as other:
        other.goto(page.url)
        other.get_by_role("button", name="Replay 6 unrecovered").click()
        other.get_by_role("button", name="Replay 6 runs").click()
        expect(ledger).to_contain_text("6 failed: 5 recovered, 1 failed again, 0 not replayed")
    assert sorted(app.seen) == [500, 501, 502, 504, 505]
    check_looks()

    page.get_by_role("link", name="1 failed again").click()
    expect(page.locator("#rows > tr")).to_have_count(1)
    ledger.get_by_role("link", name="Dismiss 1").click()
    page.get_by_label("Note").fill("Charged by hand")
    page.get_by_role("button", name="Dismiss 1 failure").click()
    expect(ledger).to_contain_text("None of these is left to do")
    page.get_by_role("link", name="1 dismissed").click()
    page.locator("#rows [data-row-link]").click()
    expect(page.locator("#recovery")).to_contain_text("Charged by hand")
    page.get_by_role("link", name="Undo dismissal").click()
    page.get_by_role("button", name="Undo dismissal").click()
    expect(page.locator("#recovery")).to_contain_text("Failed again")

    page.goto(f"{server.url}/errors/?app={app.id}")
    page.get_by_role("link", name="Order * is early").click()
    with page.context.new_page() as other:
        other.goto(page.url)
        other.get_by_role("button", name="Cancel 1 retrying").click()
        other.get_by_role("button", name="Cancel 1 run").click()
        expect(page.get_by_text("No run is retrying after this error now")).to_be_visible()


def errors_of(server, app):
    return server.get("errors", app=app.id)["items"]
