from datetime import timedelta

import inngest
from playwright.sync_api import expect


def test_an_early_event_is_delivered_from_the_page_of_its_run(page, app, server):
    @app.function()
    def checkout(ctx):
        ctx.step.send_event("charge", inngest.Event(name=app.event("paid"), data={"order": 1}))
        app.note(ctx, "receipt")  # a wait listens from the end of the step before it
        same_order = "async.data.order == event.data.order"
        ctx.step.wait_for_event("payment", event=app.event("paid"), if_exp=same_order, timeout=timedelta(hours=1))

    page.goto(f"{server.url}/env/dev/runs/{app.play('waiting', {'order': 1})['run_id']}/")
    expect(page.locator("[data-diagnosis=early_event]")).to_contain_text("before the wait began")
    page.get_by_role("button", name="Deliver the early event").focus()
    with page.expect_response(lambda response: response.request.headers.get("hx-target") == "run"):
        pass  # the page redraws itself, and the button keeps the focus
    page.keyboard.press("Enter")
    expect(page.locator("#run-status")).to_have_text("Completed")
    expect(page.locator("[data-diagnosis]")).to_have_count(0)
