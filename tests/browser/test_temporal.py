"""Temporal from the console, with the real server, worker and sync. One journey, since starts take seconds."""

from playwright.sync_api import expect

from tests.support.directories import scratch_directory
from tests.support.orders import Order, Shop, Tally
from tests.support.server import Server
from tests.support.temporal import TemporalServer
from tests.support.waiting import wait_for


def test_a_namespace_is_followed_through_a_restart_of_each_side_and_an_incident(page, check_looks, migrated_dir):
    with scratch_directory() as directory, TemporalServer(directory) as temporal:
        default, shop = temporal.namespace("default"), Shop(temporal.namespace())
        first = default.start("Wait")
        with Server("dev", "--data-dir", migrated_dir) as console:
            add_on_the_apps_page(page, check_looks, temporal, console)
            outlast_an_outage(page, default, console)
            page.goto("about:blank")
            assert "Traceback" not in console.output

        default.run(first.terminate())
        unseen = default.start("Wait")
        shop.namespace.start(Tally.run, 40)
        for number in range(3):
            shop.namespace.start(Order.run, {"order": number})
        with Server(
            "dev", "--data-dir", migrated_dir, "--temporal", f"{temporal.address}/{shop.namespace.name}"
        ) as console:
            find_the_missing_worker_then_recover_what_failed(page, check_looks, shop, console)
            run_of(console, first, "cancelled")
            run_of(console, unseen, "queued")
            remove_one(page, check_looks, temporal, console)
            page.goto("about:blank")
            assert "Traceback" not in console.output


def has_loaded_the_sdk(process):
    return any("temporalio" in mapped.path for mapped in process.memory_maps())


def run_of(console, handle, status):
    return wait_for(lambda: console.get("runs", q=handle.run_id, status=status)["items"])[0]


def add_on_the_apps_page(page, check_looks, temporal, console):
    page.goto(f"{console.url}/apps/")
    page.get_by_role("link", name="Add Temporal namespace").click()
    page.get_by_label("Address").fill(temporal.address)
    assert not any(has_loaded_the_sdk(console.role(name)) for name in ("web", "engine", "worker"))
    page.get_by_role("button", name="Test connection").click()
    expect(page.get_by_role("main")).to_contain_text("Temporal answers, and has the namespace default.")
    check_looks()
    page.get_by_role("button", name="Add namespace").click()
    expect(page.get_by_role("link", name="Wait", exact=True)).to_be_visible()
    assert has_loaded_the_sdk(console.role("worker"))


def outlast_an_outage(page, namespace, console):
    namespace.server.stop()
    expect(page.get_by_role("main")).to_contain_text(f"Cannot reach Temporal at {namespace.address}")
    page.goto(f"{console.url}/functions/")
    expect(page.locator("#failing-syncs")).to_contain_text("The last good sync was at")
    assert console.http.get("/health").status_code == 200
    namespace.server.start()
    run_of(console, namespace.start("Wait"), "queued")
    expect(page.locator("#failing-syncs")).to_be_empty()


def find_the_missing_worker_then_recover_what_failed(page, check_looks, shop, console):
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


def remove_one(page, check_looks, temporal, console):
    page.goto(f"{console.url}/apps/")
    expect(page.get_by_role("cell", name="Following")).to_have_count(2)
    check_looks()
    page.get_by_role("button", name=f"Remove {temporal.address}/default").click()
    page.get_by_role("button", name="Remove namespace").click()
    expect(page.get_by_role("cell", name="Following")).to_have_count(1)
    assert len(console.get("runs", app="default")["items"]) == 3
