import json

from playwright.sync_api import expect

from sources.files.pages import MOST_UPLOAD_BYTES
from tests.support.waiting import wait_for

_TRANSFER = """(text) => {
  const transfer = new DataTransfer();
  transfer.items.add(new File([text], "dropped.json"));
  return transfer;
}"""


def test_a_dropped_file_leads_to_its_runs_however_old(server, page, check_looks, tmp_path):
    run = {
        "id": "old",
        "app": "dropped",
        "function": "year-end",
        "status": "failed",
        "ended_at": "2011-12-31T23:00:00Z",
    }
    page.goto(f"{server.url}/env/dev/runs/")
    page.get_by_role("link", name="Import files").first.click()

    chooser, alert = page.locator("input[type=file]"), page.locator("form").get_by_role("alert")
    notes = {"name": "notes.txt", "mimeType": "", "buffer": b"\nHello"}
    held = []
    page.route("**/runs/import/", lambda route: held.append(route))

    with (large := tmp_path / "large.json").open("wb") as file:
        file.truncate(MOST_UPLOAD_BYTES + 1)
    chooser.set_input_files(large)
    expect(alert).to_contain_text("large.json is larger than the limit of 256 MiB.")
    chooser.set_input_files([notes] * 101)
    expect(alert).to_contain_text("That is 101 files, and the limit is 100.")

    chooser.set_input_files(notes)
    expect(page.locator("progress")).to_be_visible()
    [request] = wait_for(lambda: page.title() and held)  # a call to the page lets it hear of the request
    request.abort()
    expect(alert).to_contain_text("Some runs may be missing or incomplete until you import the same files again.")

    page.unroute("**/runs/import/")
    chooser.set_input_files(notes)
    expect(alert).to_contain_text("notes.txt: line 2, column 1")
    check_looks()

    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(_TRANSFER, json.dumps(run))})
    expect(page.locator("#rows tr")).to_have_count(1)
    page.get_by_role("link", name="year-end").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    assert json.loads(download.value.path().read_text())["external_id"] == "old"
