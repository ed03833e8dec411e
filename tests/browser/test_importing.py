import json

from playwright.sync_api import expect

_TRANSFER = """(text) => {
  const transfer = new DataTransfer();
  transfer.items.add(new File([text], "dropped.json"));
  return transfer;
}"""


def test_a_dropped_file_leads_to_its_runs_however_old(server, page, check_looks):
    run = {
        "id": "old",
        "app": "dropped",
        "function": "year-end",
        "status": "failed",
        "ended_at": "2011-12-31T23:00:00Z",
    }
    page.goto(f"{server.url}/env/dev/runs/")
    page.get_by_role("link", name="Import files").first.click()

    page.get_by_label("Drop files here").set_input_files({"name": "notes.txt", "mimeType": "", "buffer": b"\nHello"})
    expect(page.locator("form").get_by_role("alert")).to_contain_text("notes.txt: line 2, column 1")
    check_looks()

    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(_TRANSFER, json.dumps(run))})
    expect(page.locator("#rows tr")).to_have_count(1)
    page.get_by_role("link", name="year-end").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    assert json.loads(download.value.path().read_text())["external_id"] == "old"
