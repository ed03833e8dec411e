"""`examples/approval`, in a browser on another origin than Stepwell's."""

import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.server import SIGNING_KEY, environment_without_settings
from tests.support.waiting import wait_for

EXAMPLE = Path(__file__).parents[2] / "examples" / "approval"


@pytest.fixture
def example(server):
    options = {"INNGEST_BASE_URL": server.url, "INNGEST_SIGNING_KEY": SIGNING_KEY, "INNGEST_EVENT_KEY": "test"}
    with subprocess.Popen(
        ["node", "--import", "tsx", "server.ts"],
        cwd=EXAMPLE,
        env=environment_without_settings() | options | {"PORT": "0"},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            url = process.stdout.readline().removeprefix("Open ").strip()
            assert url, "The example did not start. `make test` installs its packages."
            httpx.put(f"{url}/api/inngest", trust_env=False, timeout=30).raise_for_status()
            yield url
        finally:
            process.terminate()


def test_a_claim_reports_its_progress_and_waits_for_a_button(server, example, page, check_looks):
    def claim(purpose, amount):
        page.get_by_label("Purpose").fill(purpose)
        page.get_by_label("Amount").fill(amount)
        page.get_by_role("button", name="Submit").click()

    def run(status):
        found = wait_for(lambda: server.get("runs", function="review-expense")["items"])
        return server.run(found[0]["run_id"], status)

    lines = page.get_by_role("listitem")
    page.goto(example)
    claim("<img src=x onerror=alert(1)> & lunch", "42.5")
    expect(lines).to_have_text(
        ["Received: <img src=x onerror=alert(1)> & lunch", "Sent to your manager", "Waiting for approval of €42.50"]
    )
    run("waiting")
    check_looks()
    page.get_by_role("button", name="Approve").click()
    reference = run("completed")["output"]["reference"]
    expect(lines.last).to_have_text(f"Paid €42.50, reference {reference}")

    claim("A standing desk", "900")
    page.get_by_role("button", name="Reject").click()
    expect(lines).to_have_text(
        ["Received: A standing desk", "Sent to the finance team", "Waiting for approval of €900.00", "Rejected"]
    )
    assert run("completed")["output"] == {"paid": False}
    expect(page.get_by_role("alert")).to_be_empty()
