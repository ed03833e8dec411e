"""An incident on Temporal, worked from the console, with the real server, worker and sync."""

import pytest
from playwright.sync_api import expect

from tests.support.directories import scratch_directory
from tests.support.orders import Order, Shop, Tally
from tests.support.server import Server
from tests.support.temporal import TemporalServer
from tests.support.waiting import wait_for


@pytest.fixture
def shop():
    with scratch_directory() as directory, TemporalServer(directory) as temporal:
        yield Shop(temporal.namespace("default"))


@pytest.fixture
def console(shop, data_dir):
    with Server("dev", "--data-dir", data_dir, "--temporal", shop.namespace.address) as running:
        yield running
        assert "Traceback" not in running.output


def test_find_the_missing_worker_then_recover_what_failed(page, check_looks, shop, console):
    shop.namespace.start(Tally.run, 40)
    for number in range(3):
        shop.namespace.start(Order.run, {"order": number})
    (tally,) = wait_for(lambda: console.get("runs", function="Tally")["items"])
    page.goto(f"{console.url}/env/dev/runs/{tally['run_id']}/")
    expect(page.get_by_text('No worker is polling the task queue "tests"')).to_be_visible()

    with shop.worker():
        expect(page.locator("#run-status")).to_have_text("Sleeping")
        page.get_by_role("link", name="Signal").click()
        page.get_by_label("Arguments").fill("[2]")
        page.get_by_role("button", name="Send signal").click()
        page.get_by_role("link", name="Query").click()
        page.get_by_role("button", name="Run query").click()
        expect(page.get_by_role("region", name="Answer")).to_contain_text("42")
        page.get_by_role("link", name="Go back").click()
        page.get_by_role("link", name="Event history").click()
        page.get_by_text("WorkflowExecutionSignaled").click()
        expect(page.locator("details[open] .json-tree")).to_contain_text("signalName")
        check_looks()

        wait_for(lambda: len(console.get("runs", status="failed")["items"]) == 3)
        shop.is_broken = False
        page.goto(f"{console.url}/env/dev/runs/?status=failed")
        page.get_by_role("checkbox", name="Select the runs shown").check()
        page.get_by_role("button", name="Replay", exact=True).click()
        expect(page.get_by_text("charge already succeeded in 3 of these")).to_be_visible()
        page.get_by_label("From each run's failed step").check()
        page.get_by_role("button", name="Replay 3 runs").click()
        expect(page.get_by_role("link", name="Completed 3")).to_be_visible()
    assert console.get("runs/ledger")["recovered"] == 3
    assert shop.done == {(step, number): 1 for step in ("charge", "ship") for number in range(3)}
