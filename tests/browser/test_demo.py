"""The main job, on `stepwell demo`."""

from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.support.server import Server
from tests.support.waiting import wait_for

FAILED_PAYMENTS = {"function": "process-payment", "status": "failed", "last": "2m"}


def test_find_a_failed_payment_read_its_error_and_replay_it(page, check_looks, data_dir):
    started_at = datetime.now(UTC).isoformat()
    with Server("demo", "--data-dir", data_dir) as server:
        wait_for(
            lambda: [run for run in server.get("runs", **FAILED_PAYMENTS)["items"] if "503" in run["error_message"]], 90
        )
        page.goto(f"{server.url}/env/dev/functions/")
        page.get_by_role("row", name="Process payment").locator(".rate").click()
        check_looks()
        page.get_by_role("link", name="Process payment").first.click()

        detail = page.get_by_role("region", name="Detail")
        expect(page.get_by_role("row", selected=True)).to_contain_text("charge-card")
        expect(detail.locator(".error")).to_contain_text("503 Service Unavailable")
        expect(detail.locator(".stack")).to_contain_text("provider.py")
        check_looks()

        page.get_by_role("button", name="Replay").click()
        expect(page.locator("#run-status")).to_have_text("Completed")
        expect(page.get_by_role("row", name="send-receipt")).to_be_visible()
        page.locator("dt:text('Replay of') + dd a").click()
        expect(page.locator("#run-status")).to_have_text("Failed")
        expect(page.locator("dt:text('Replayed as') + dd")).to_contain_text("Completed")

        page.get_by_role("link", name="Functions").first.click()
        check_looks()
        page.get_by_role("link", name="Daily report").first.click()
        page.get_by_role("link", name="Invoke").click()
        page.get_by_role("button", name="Invoke").click()
        expect(page.locator("#run-status")).to_have_text("Completed")
        expect(page.get_by_role("row", name="Function code")).to_be_visible()

        expect(page.get_by_role("note")).to_contain_text("sample data")
        (sample,) = server.get("runs", function="ship-parcel", status="failed", last="30d", limit=1)["items"]
        page.goto(f"{server.url}/env/dev/runs/{sample['run_id']}/")
        expect(detail.locator(".stack")).to_contain_text("/app/shop/services.py")
        page.get_by_role("button", name="Replay").click()
        expect(page.locator("#run-status")).to_have_text("Completed")

        for function in ("bill-subscription", "sign-up", "summarise-review"):
            wait_for(lambda f=function: server.get("runs", function=f, time="queued", since=started_at)["items"])

        read_the_six_diagnoses(page, check_looks, server)
        assert "Traceback" not in server.output


def read_the_six_diagnoses(page, check_looks, server):
    page.goto(server.url)
    attention = page.get_by_role("region", name="Needs attention")
    for words in (
        "announce-listing is paused, and a run waits",
        "listing/approved came too early",
        "count-stock missed 3 ticks",
        "its concurrency limit of 1 is saturated and the step translate has slowed",
        "so both functions of example-support fail when called",
        "subscription/started was sent with the same payload twice",
    ):
        expect(attention).to_contain_text(words)
    expect(attention.locator("[data-diagnosis]:not([data-diagnosis=alert])")).to_have_count(6)
    assert len(server.get("alert-rules")["items"]) == 4
    check_looks()

    attention.get_by_role("button", name="Backfill 3 ticks").click()
    expect(page.get_by_role("row", name="Backfilled")).to_have_count(3)
    (last,) = server.get("runs", function="translate-listing", backlog="true", limit=1)["items"]
    assert "the concurrency limit of 1 is full" in server.get(f"runs/{last['run_id']}")["why"]
