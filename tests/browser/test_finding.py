"""Browsing events, copying one, and the search box in the top bar."""

import json
import re
import subprocess
import uuid

import inngest
import pytest
from playwright.sync_api import expect

AWKWARD = '{"text": "it\'s \\"$HOME\\" `id` $(id) \\\\ \\n !é",\r\n\t"big": 12345678901234567890.0}'


@pytest.fixture
def billing(app):
    app.function(fn_id="mail", name=f"Mail {app.id}")(lambda ctx: "sent")
    large = inngest.TriggerEvent(event=app.event(), expression="event.data.total > 100")
    app.function(fn_id="review", name="Review " + "large invoices " * 12, trigger=large)(lambda ctx: "reviewed")
    return app


def test_from_volume_to_an_event_its_reasons_and_sending_it_again(page, check_looks, server, billing):
    billing.send({"total": 500})
    server.run_of(billing.send({"total": 5}, id="invoice-1"), "completed")
    page.goto(f"{server.url}/events/?last=1h")
    page.get_by_label("Event name").fill(billing.id)
    expect(page.locator("#event-names option")).to_have_count(1)  # the focus alone lists every name
    expect(page.locator("#event-names option")).to_have_attribute("value", billing.event())
    page.get_by_role("link", name="Volume").click()
    expect(page.get_by_role("radio", name="1h")).to_be_checked()
    page.get_by_role("searchbox").fill(billing.id)
    expect(page.locator(".chip")).to_contain_text(billing.id)
    expect(page.locator("#rows > tr")).to_have_count(1)
    check_looks()
    page.get_by_role("link", name="2", exact=True).click()
    expect(page.locator("#rows > tr")).to_have_count(2)

    page.get_by_role("searchbox").fill("total = 5")
    expect(page.locator("#rows > tr")).to_have_count(1)
    expander = page.get_by_role("button", name="Payload and runs")
    expander.click()
    expect(page.locator(".expansion .reason")).to_have_text("event.data.total > 100 was false: total is 5")
    check_looks()
    billing.send({"total": 5})
    expect(page.get_by_role("link", name="1 new event")).to_be_visible()
    expander.click()
    expect(page.locator(".expansion")).to_have_count(0)

    page.get_by_role("link", name=billing.event(), exact=True).click()
    check_looks()
    original = page.url
    page.get_by_role("button", name="Send again").click()
    page.get_by_role("button", name="Send event").dblclick()
    expect(page).not_to_have_url(original)
    expect(page.locator("#effects")).to_contain_text("Completed")
    assert len(server.get("events", name=billing.event())["items"]) == 4


def test_the_copied_command_sends_the_same_text(page, server, tmp_path):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])

    def copy(what):
        page.get_by_role("button", name=what).click()
        expect(page.get_by_role("button", name=what)).to_have_attribute("data-copied", "")
        return page.evaluate("navigator.clipboard.readText()")

    for payload in (AWKWARD, f'{{"text": "{"x" * 3_000_000}"}}'):
        body = f'{{"name":"it\'s/$new","data":{payload},"user":{{"id": 1}}}}'
        page.goto(f"{server.url}/events/{server.http.post('/e/test', content=body).json()['ids'][0]}/")
        if payload == AWKWARD:
            assert copy("Copy JSON") == body
        else:
            with page.expect_download() as download:
                page.get_by_role("link", name="Download JSON").click()
            download.value.save_as(tmp_path / download.value.suggested_filename)
        command = copy("Copy curl")
        assert command.startswith(f"curl {server.url}/")
        sent = subprocess.run(["sh", "-c", f"{command} --noproxy '*'"], cwd=tmp_path, capture_output=True, check=True)
        (copy_id,) = json.loads(sent.stdout)["ids"]
        assert server.http.get(f"/env/dev/events/{copy_id}/?download=event").text == body


def test_the_search_box_by_keyboard(page, check_looks, server, billing):
    email = f"{uuid.uuid4().hex}@example.com"
    run_id = billing.play("completed", {"total": 5, "customer": {"email": email}})["run_id"]
    box = page.get_by_role("combobox", name="Find anything")
    page.goto(f"{server.url}/search/")
    page.get_by_role("searchbox").press("/")
    expect(page.get_by_role("searchbox")).to_have_value("/")
    page.wait_for_url(lambda url: "q=%2F" in url)  # until then the results are dimmed, and fail the check of contrast
    page.keyboard.press("Control+k")
    page.keyboard.type(billing.id)
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(3)
    check_looks()
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Event name")).to_have_value(billing.event())

    page.set_viewport_size({"width": 390, "height": 800})
    box.click()
    page.keyboard.type(email)
    page.keyboard.press("Enter")
    expect(page.locator("#rows > tr")).to_contain_text(["Completed run", billing.event()])
    check_looks()
    page.get_by_role("radio", name="24h").check()
    expect(page).to_have_url(re.compile("last=24h"))
    page.get_by_role("heading", name="Search").click()

    page.keyboard.press("/")
    page.keyboard.insert_text(f" {run_id.lower()} ")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{server.url}/env/dev/runs/{run_id}/")
    page.wait_for_load_state()
    page.evaluate("localStorage.shortcuts = 'off'")
    page.keyboard.press("/")
    expect(box).not_to_be_focused()


def test_an_apps_page_has_its_functions_and_history_and_syncs_it(page, check_looks, server, billing):
    billing.sync()
    billing.stop()
    billing.function(fn_id="remind", name="Remind")(lambda ctx: "reminded")
    billing.serve()
    page.goto(f"{server.url}/apps/")
    page.get_by_role("row", name=billing.id).get_by_role("link").click()
    expect(page.locator(".facts")).to_contain_text(billing.url)
    # If a probe has noticed the change by now, its diagnosis has such a button too.
    page.get_by_role("button", name="Sync", exact=True).first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(billing.id)
    expect(page.get_by_role("link", name="Remind")).to_be_visible()
    expect(page.locator(".changes")).to_contain_text(["Added remind", "Added mail review"])
    check_looks()
