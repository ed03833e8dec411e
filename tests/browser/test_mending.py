"""Mending one run, and pausing its function meanwhile."""

from playwright.sync_api import expect


def test_pause_rerun_edit_and_resume(page, check_looks, server, app):
    @app.function(name="Checkout", retries=0)
    def checkout(ctx):
        app.note(ctx, "charged", "charge-card")
        ctx.step.run("send-email", lambda: ctx.event.data["to"].split("@")[1])

    def press(name, within=page):
        within.get_by_role("button", name=name, exact=True).click()

    dialog, status = page.get_by_role("dialog"), page.locator("#run-status")
    original = f"{server.url}/env/dev/runs/{app.play('failed', {'to': 'ada'})['run_id']}/"
    page.goto(original)
    page.get_by_role("row").filter(has_text="charge-card").click()
    expect(page.locator("#pane h2")).to_have_text("charge-card")
    press("Rerun from this step")
    expect(dialog).to_contain_text("No step is kept")
    press("Go back", dialog)
    press("Rerun from failed step")
    expect(dialog.get_by_role("region", name="Kept")).to_contain_text("charge-card")
    expect(dialog.get_by_role("region", name="Run again")).to_contain_text("send-email")
    check_looks()
    dialog.get_by_label("Reason").fill("Perhaps it was a blip")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row").filter(has_text="charge-card")).to_contain_text("Kept from")
    expect(status).to_have_text("Failed")
    check_looks()
    assert app.seen == ["charged"]

    page.locator("#to-function").click()
    press("Pause")
    press("Pause", dialog)
    expect(page.get_by_text("New runs wait as queued")).to_be_visible()
    page.goto(original)
    page.get_by_role("link", name="Edit and run again").click()
    page.get_by_label("Payload").fill('{"to": ada@example.com}')
    press("Run again")
    expect(page.get_by_role("alert")).to_contain_text("not valid JSON")
    check_looks()
    page.get_by_label("Payload").fill('{"to": "ada@example.com"}')
    press("Run again")
    expect(page.get_by_text("Its function is paused")).to_be_visible()
    edited = page.url

    page.get_by_role("link", name="See the function").click()
    expect(page.get_by_role("link", name="1 run is queued")).to_be_visible()
    press("Resume")
    expect(dialog.get_by_label("Run it")).to_be_checked()
    check_looks()
    press("Resume", dialog)
    expect(page.get_by_role("button", name="Pause", exact=True)).to_be_visible()
    page.goto(edited)
    expect(status).to_have_text("Completed")
