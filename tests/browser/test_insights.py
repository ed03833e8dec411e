import re

from playwright.sync_api import expect


def test_ask_mend_chart_save_and_replay(page, check_looks, server, app):
    app.function(name="Greet")(lambda ctx: "hello")
    app.sync()
    run_id = app.play("completed", {"shopper": {"id": 1234567890123456789}})["run_id"]
    results, editor = page.get_by_role("region", name="Result"), page.locator("#editor .ace_text-layer")
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    def run(sql):
        page.locator("#editor").click()
        page.keyboard.press("Control+a")
        page.keyboard.insert_text(sql)
        page.keyboard.press("Control+Enter")

    page.goto(f"{server.url}/insights/?sql=SELECT+pg_sleep(60)")
    expect(page.locator("#schema-panel")).to_contain_text("Payload keys seen lately")
    expect(page.locator("#seen")).to_be_attached()
    assert not any(url.endswith("/run/") for url in requested)
    run_button = page.get_by_role("button", name="Run", exact=True)
    fill = run_button.evaluate("button => getComputedStyle(button).backgroundColor")
    run_button.click()
    expect(run_button).to_have_css("opacity", "0.5")
    expect(run_button).to_have_css("background-color", fill)  # its white label needs that under the pointer too
    page.get_by_role("button", name="Cancel", exact=True).click()
    expect(results).to_contain_text("The query was cancelled.")

    # The cursor lands on the fault, and completion mends it.
    source = f"function_runs JOIN events USING (event_id)\r\nWHERE run_id = '{run_id}'"
    run(f"SELECT '😀😀' AS mood,\r\n'😀', run_id, data, dur FROM {source}")
    expect(results).to_contain_text("Line 2, column 20")
    expect(page.locator(".problem-mark")).to_be_visible()
    for _ in "dur":
        page.keyboard.press("Delete")
    page.keyboard.type("durat")
    page.keyboard.press("Tab")
    expect(editor).to_contain_text("data, duration_ms FROM")
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    expect(run_button).to_be_focused()
    page.keyboard.press("Enter")
    results.get_by_role("button", name="shopper").click()
    expect(page.get_by_role("dialog").locator(".json-scalar")).to_have_text("1234567890123456789")
    page.keyboard.press("Escape")
    check_looks()
    for name in ("CSV", "JSON"):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Download {name}").click()
        assert "1234567890123456789" in download.value.path().read_text()

    results.get_by_role("link", name=run_id).click()
    expect(page.locator("#run-status")).to_have_text("Completed")
    page.go_back()
    page.get_by_role("button", name="Replay 1 run").click()
    expect(page.get_by_text("From the result of an Insights query")).to_be_visible()
    page.get_by_role("link", name="Go back").click()
    expect(results).to_contain_text(run_id)

    run("SELECT '<b>bold</b>' AS name, 2 AS low, 3 AS high")
    expect(results).to_contain_text("<b>bold</b>")
    assert not any("plotly" in url for url in requested)
    page.get_by_role("button", name="Bar", exact=True).click()
    page.get_by_role("checkbox", name="high").check()
    expect(page.locator(".plot .point")).to_have_count(2)
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("textbox", name="Name").fill(" ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Give the query a name.")
    page.get_by_role("textbox", name="Name").fill("Highs and lows")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("/saved/"))
    page.get_by_role("link", name="New", exact=True).click()
    page.get_by_role("tab", name="Saved").click()
    page.get_by_role("link", name="Highs and lows").click()
    expect(page.locator(".plot .point")).to_have_count(2)
    expect(page.locator(".plot .ytick")).to_have_text("<b>bold</b>")
    expect(page.get_by_text("Edited")).to_be_hidden()

    page.get_by_role("tab", name="Schema").click()
    page.locator("summary", has_text="function_runs").click()
    page.get_by_role("button", name="Insert function_runs").click()
    expect(page.get_by_text("Edited")).to_be_visible()
    check_looks()
    page.reload()
    expect(editor).to_contain_text("AS high function_runs")
