"""Connecting senders and apps from the console."""

import uuid

from playwright.sync_api import expect


def test_create_a_webhook_follow_its_event_then_replace_and_delete_it(page, check_looks, server):
    label = f"Payments {uuid.uuid4().hex * 2}"
    page.goto(f"{server.url}/events/")
    page.get_by_role("link", name="Webhooks").click()
    page.get_by_role("link", name="New webhook").click()
    for field, text in (("Label", label), ("Event name", "inngest"), ("Name field", "type")):
        page.get_by_label(field).fill(text)
    page.get_by_role("button", name="Create webhook").click()
    expect(page.get_by_role("alert")).to_contain_text("reserved")
    check_looks()
    page.get_by_label("Event name").fill("pay")
    page.get_by_role("button", name="Create webhook").click()
    first = page.locator("[data-copy-source]").first.inner_text()
    check_looks()

    server.http.post(first, json={"type": "invoice.paid"}).raise_for_status()
    page.get_by_role("link", name="See its events").click()
    expect(page.locator("#rows > tr")).to_contain_text([label])
    page.get_by_role("link", name="pay/invoice.paid").click()
    expect(page.get_by_role("link", name=label)).to_be_visible()

    page.goto(f"{server.url}/events/webhooks/")
    check_looks()
    page.get_by_role("button", name=f"Replace URL of {label}").click()
    page.get_by_role("button", name="Replace URL", exact=True).click()
    second = page.locator("[data-copy-source]").first.inner_text()
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("already replaced")
    assert [server.http.post(url, json={}).status_code for url in (first, second)] == [404, 200]

    page.get_by_role("button", name=f"Delete {label}").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Delete {label}?")
    page.get_by_role("button", name="Delete webhook").click()
    expect(page.get_by_role("link", name=label)).to_have_count(0)
    assert server.http.post(second, json={}).status_code == 404


def test_sync_an_app_by_url_see_it_fail_and_remove_it(page, check_looks, server, app):
    app.function(name="Greet")(lambda ctx: "hello")
    app.serve()
    page.goto(f"{server.url}/apps/")
    page.get_by_label("Serve URL").fill("my app")
    page.get_by_role("button", name="Sync app", exact=True).click()
    expect(page.locator("#problem")).to_contain_text("whole serve URL")
    expect(page.get_by_label("Serve URL")).to_have_value("my app")
    page.get_by_label("Serve URL").fill(app.url)
    page.get_by_role("button", name="Sync app", exact=True).click()
    expect(page.locator("#result")).to_contain_text(f"Synced {app.id}")

    app.stop()
    page.get_by_role("button", name=f"Sync {app.id}").click()
    expect(page.locator("#result")).to_contain_text("Connection refused")
    row = page.get_by_role("row", name=app.id)
    expect(row).to_contain_text("Failed")
    check_looks()

    page.get_by_role("button", name=f"Remove {app.id}").click()
    page.get_by_role("button", name="Remove app", exact=True).click()
    expect(row).to_have_count(0)
    expect(page.get_by_role("listitem").filter(has_text=app.id).first).to_contain_text("Removed")
