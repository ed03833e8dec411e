"""A namespace from the Apps page to its removal, through a restart of each side."""

from playwright.sync_api import expect

from tests.support.directories import scratch_directory
from tests.support.server import Server
from tests.support.temporal import TemporalServer
from tests.support.waiting import wait_for
from tests.temporal.sync.workflows import Wait


def has_loaded_the_sdk(process):
    return any("temporalio" in mapped.path for mapped in process.memory_maps())


def run_of(server, handle, status):
    return wait_for(lambda: server.get("runs", q=handle.run_id, status=status)["items"])[0]


def test_following_a_namespace(page, check_looks, data_dir):
    with scratch_directory() as directory, TemporalServer(directory) as temporal:
        orders, billing = temporal.namespace("default"), temporal.namespace()
        first = orders.start(Wait.run, 0)
        with Server("dev", "--data-dir", data_dir) as server:
            page.goto(f"{server.url}/apps/")
            page.get_by_role("link", name="Add Temporal namespace").click()
            page.get_by_label("Address").fill(temporal.address)
            assert not any(has_loaded_the_sdk(server.role(name)) for name in ("web", "engine", "worker"))
            page.get_by_role("button", name="Test connection").click()
            expect(page.get_by_role("main")).to_contain_text("Temporal answers, and has the namespace default.")
            check_looks()
            page.get_by_role("button", name="Add namespace").click()
            expect(page.get_by_role("link", name="Wait", exact=True)).to_be_visible()
            assert has_loaded_the_sdk(server.role("worker"))

            temporal.stop()
            expect(page.get_by_role("main")).to_contain_text(f"Cannot reach Temporal at {temporal.address}")
            page.goto(f"{server.url}/functions/")
            expect(page.locator("#failing-syncs")).to_contain_text("The last good sync was at")
            assert server.http.get("/health").status_code == 200
            temporal.start()
            run_of(server, orders.start(Wait.run, 0), "queued")
            expect(page.locator("#failing-syncs")).to_be_empty()
            page.goto("about:blank")
            assert "Traceback" not in server.output

        orders.run(first.terminate())
        unseen, other = orders.start(Wait.run, 0), billing.start(Wait.run, 0)
        with Server("dev", "--data-dir", data_dir, "--temporal", f"{billing.address}/{billing.name}") as server:
            for handle, status in ((first, "cancelled"), (unseen, "queued"), (other, "queued")):
                run_of(server, handle, status)
            page.goto(f"{server.url}/apps/")
            expect(page.get_by_role("cell", name="Following")).to_have_count(2)
            check_looks()
            page.get_by_role("button", name=f"Remove {temporal.address}/default").click()
            page.get_by_role("button", name="Remove namespace").click()
            expect(page.get_by_role("cell", name="Following")).to_have_count(1)
            assert len(server.get("runs")["items"]) == 4
            page.goto("about:blank")
