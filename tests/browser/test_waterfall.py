import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.traces import Traces, span
from tests.support.waiting import wait_for

MARKUP = "<img src=x onerror=alert(1)>"
PLACE_OF_FOCUS = "document.activeElement.getBoundingClientRect().top"


@pytest.fixture(scope="module")
def traces(server):
    return Traces(server.data_dir)


@pytest.fixture
def visit(page, server):
    return lambda run_id, query="": page.goto(f"{server.url}/env/dev/runs/{run_id}/{query}")


def row(page, name):
    return page.locator("[role=row]").filter(has=page.get_by_text(name, exact=True))


def pane(page):
    return page.get_by_role("region", name="Detail")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def drag(page, box, since, until):
    """From one share of the box's width to another."""
    page.mouse.move(box["x"] + since * box["width"], box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + until * box["width"], box["y"] + 10, steps=2)
    page.mouse.up()


def test_a_typescript_error_shows_its_code_causes_and_attempts(page, visit, check_looks, ts4):
    ts4.sync("""
        fn({ retries: 1 }, ({ step }) => Promise.all([note(step, 1), step.run("charge", () => {
          const cause = Object.assign(new TypeError("socket closed", { cause: "reset" }), { code: "ECONNRESET" });
          throw Object.assign(new Error("declined", { cause }), { code: "card_declined" });
        })]));
    """)
    visit(ts4.play("failed")["run_id"])
    expect(page.get_by_role("row", selected=True)).to_contain_text(re.compile("charge.*on the critical path"))
    expect(pane(page).locator(".error")).to_have_text(
        ["Error card_declined declined", "Caused by TypeError ECONNRESET socket closed", "Caused by reset"]
    )
    check_looks()

    page.locator(".waterfall").evaluate("grid => grid.dataset.kept = 'yes'")
    pane(page).get_by_role("link", name="Attempt 1").click()
    expect(page.get_by_role("row", selected=True)).to_contain_text("Attempt 1")
    expect(pane(page).get_by_role("link", name="Attempt 1")).to_have_attribute("aria-current", "true")
    expect(page.locator(".waterfall")).to_have_attribute("data-kept", "yes")
    row(page, "Attempt 1").locator(".track").hover()
    expect(page.locator(".pointer-tip")).to_contain_text(re.compile(r"Queued .+s, ran .+s, backed off .*:\d\d\.\d{3}"))


def test_the_keyboard_moves_collapses_opens_and_finds_errors(page, visit, traces):
    error = {"status": "failed", "error": json.dumps({"name": MARKUP, "message": MARKUP, "stack": MARKUP})}
    spans = [span("outer", 0, 4), span(MARKUP, 1, 2, parent_key="outer", **error), span("last", 4, 5, **error)]
    visit(traces.add_run(spans))
    press(page, "j", "ArrowDown", "ArrowLeft")
    expect(row(page, MARKUP)).to_be_hidden()
    press(page, "j", "Enter")
    expect(pane(page).get_by_role("heading")).to_have_text("last")
    press(page, "e")
    expect(row(page, MARKUP)).to_be_focused()
    expect(pane(page).locator(".error")).to_have_text(f"{MARKUP} {MARKUP}")
    page.reload()
    expect(page.get_by_role("row", selected=True)).to_contain_text(MARKUP)
    press(page, "k", "ArrowLeft", "Escape")
    expect(pane(page)).to_be_hidden()
    expect(row(page, "outer")).to_be_focused()

    press(page, "?")
    page.get_by_label("Single-key shortcuts").uncheck()
    press(page, "Escape", "j")
    expect(row(page, "outer")).to_be_focused()
    assert page.evaluate("localStorage.shortcuts") == "off"
    press(page, "End")
    expect(row(page, "last")).to_be_focused()


def test_zoom_true_scale_and_widths(page, visit, traces):
    nap = span("nap", 10, 86_410, kind="sleep", duration_ms=None)
    visit(traces.add_run([span("work", 0, 10), nap]))
    ticks = page.locator(".axis .tick")
    drag(page, row(page, "work").locator(".track").bounding_box(), 0.35, 0.44)
    expect(ticks).to_contain_text(["4s", "4.2s", "4.4s", "4.6s"])
    expect(pane(page).get_by_role("heading", level=2)).to_have_text("This run")
    press(page, "Shift+ArrowRight")
    expect(ticks.first).to_have_text("4.2s")
    press(page, "0")
    expect(page.locator(".axis .fold")).to_have_text("1d")
    press(page, "+")
    expect(page).to_have_url(re.compile("since="))
    press(page, "-")
    expect(page).not_to_have_url(re.compile("since="))
    page.get_by_role("button", name="True scale").click()
    expect(ticks).to_contain_text(["0", "6h", "12h"])

    drag(page, page.get_by_role("separator", name="detail").bounding_box(), 0.5, 0.5 - 90 / 9)
    page.get_by_role("separator", name="names").focus()
    before = page.get_by_role("columnheader").first.bounding_box()["width"]
    press(page, "ArrowRight")
    page.reload()
    expect(pane(page)).to_have_css("width", "510px")
    assert page.get_by_role("columnheader").first.bounding_box()["width"] == pytest.approx(before + 16, abs=1)


def test_a_live_run_keeps_the_readers_place(page, visit, traces):
    spans = [span(f"step-{n}", n, n + 1, output='{"a": {"b": {"c": 1}}}') for n in range(60)]
    spans += [
        span("inner", 0, 1, parent_key="step-0"),
        span("nap", 60, None, kind="sleep", status="sleeping", wake_at=115),
    ]
    run_id = traces.add_run(spans, "sleeping")
    visit(run_id, "?since=20000&until=50000")
    row(page, "step-0").locator(".twist").click()
    row(page, "step-40").click()
    pane(page).get_by_text('"b":', exact=True).click()
    row(page, "step-42").focus()
    place = page.evaluate(PLACE_OF_FOCUS)
    countdown = row(page, "nap").locator("time")
    expect(countdown).to_have_text(re.compile(r"in \d+s"))
    expect(countdown).not_to_have_text(countdown.text_content())

    traces.add_spans(run_id, [span("new", 2.5, 2.6)])
    expect(row(page, "new")).to_be_attached()
    expect(row(page, "inner")).to_be_hidden()
    expect(row(page, "step-42")).to_be_focused()
    expect(page.get_by_role("row", selected=True)).to_contain_text("step-40")
    expect(page.locator(".axis .tick").first).to_have_text("20s")
    expect(pane(page).get_by_text('"c":', exact=True)).to_be_visible()
    assert page.evaluate(PLACE_OF_FOCUS) == place


def test_any_of_ten_thousand_steps_can_be_reached(page, visit, traces):
    spans = [span(f"page-{n}", n / 100, (n + 1) / 100) for n in range(10_000)]
    spans[7_654] |= {"status": "failed", "error": json.dumps({"name": "Huge", "message": "x" * 3_000_000})}
    visit(traces.add_run(spans, "running"))
    expect(row(page, "page-*")).to_contain_text("10,000 steps")
    page.get_by_text("page-200 … page-299").click()
    expect(row(page, "page-250")).to_be_attached()
    press(page, "e")
    expect(row(page, "page-7654")).to_be_focused()
    expect(pane(page)).to_contain_text("characters left out")
    page.get_by_label("Find a step").press_sequentially("e-9999")
    expect(page.locator("[aria-level]")).to_have_count(2)
    expect(row(page, "page-9999")).to_be_visible()


def test_the_json_viewer_finds_and_copies_exactly(page, visit, check_looks, traces):
    output = '{"user":{"items":[{"id":12345678901234567890,"a b":"x\\ny"},[],1.10]},"id":0}'
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit(traces.add_run([span("a", 0, 1, output=output)]), "?step=a")

    def copied(button):
        page.evaluate("navigator.clipboard.writeText('')")
        page.get_by_role("button", name=button).click()
        return wait_for(lambda: page.evaluate("navigator.clipboard.readText()"))

    page.get_by_label("Find in this JSON").fill("ID")
    expect(pane(page).locator("output")).to_have_text("1 of 2")
    check_looks()
    page.get_by_text("12345678901234567890", exact=True).hover()
    assert (copied("Copy path"), copied("Copy value")) == ("user.items[0].id", "12345678901234567890")
    page.get_by_text('"a b":', exact=True).hover()
    assert (copied("Copy path"), copied("Copy value")) == ('user.items[0]["a b"]', "x\ny")

    page.mouse.move(0, 0)
    page.get_by_role("group", name="JSON").focus()
    press(page, "ArrowDown", "ArrowDown", "ArrowDown", "Tab", "Tab", "Enter")
    items = '[\n  {\n    "id": 12345678901234567890,\n    "a b": "x\\ny"\n  },\n  [],\n  1.10\n]'
    wait_for(lambda: page.evaluate("navigator.clipboard.readText()") == items)
    page.get_by_role("button", name="Raw").click()
    expect(page.get_by_text(output)).to_be_visible()
