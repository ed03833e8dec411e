"""The manual's commands and SQL, run as written against the tutorial's app.

The server is not the shared one, since the examples replay every failure and set a retention.
"""

import gzip
import json
import re
import subprocess

import pytest

from tests.manual.pages import PAGES, ROOT, blocks, inline, runnable
from tests.manual.reader import TUTORIAL, tutorial
from tests.support.directories import scratch_directory
from tests.support.spans import span
from tests.support.waiting import wait_for

FOLLOWED = []


def follows(name):
    """Gives the test its `page`, all of whose commands it must run."""
    FOLLOWED.append(page := ROOT / "docs" / name)
    return pytest.mark.parametrize("page", [page], ids=[name])


@pytest.fixture(scope="module")
def reader(migrated_original):
    with scratch_directory() as directory:
        subprocess.run(["cp", "-a", migrated_original, directory / "data"], check=True)
        with tutorial(directory / "data") as reader:
            yield reader


def test_every_command_is_run_here_or_has_a_reason_not_to_be():
    run = {command for page in FOLLOWED for command in runnable(page)}
    assert [(page.name, command) for page in PAGES for command in runnable(page) if command not in run] == []


@follows("getting-started.md")
def test_the_tutorial_fails_and_recovers(reader, page):
    server = reader.server
    send_good, send_bad, replay, query = runnable(page)
    wait_for(lambda: "Synced store: 1 function\n" in server.output)
    assert server.run_of(reader.type(send_good).strip(), "completed")["output"] == 20
    failed = server.run_of(reader.type(send_bad).strip(), "failed")
    assert (failed["failed_step"], failed["error_type"]) == ("charge", "KeyError")
    assert [run["run_id"] for run in server.get("runs", q="A-2")["items"]] == [failed["run_id"]]

    (rates,) = (token.content for token in inline(page, "code_inline") if "GBP" in token.content)
    reader.save_app(re.sub("RATES = .*", f"RATES = {rates}", blocks(TUTORIAL, "python")[0]))
    assert "reserve already succeeded" in reader.type(replay)
    wait_for(lambda: server.get(f"runs/{failed['run_id']}/recovery")["state"] == "recovered")
    assert re.search(rf"completed +60\.0 +{failed['run_id']}", reader.type(query))


@follows("failures.md")
def test_a_group_is_dismissed(reader, page):
    recovery = f"runs/{reader.failed_run()}/recovery"
    reader.follow(page, GROUP=reader.server.get(recovery)["error_group"])
    assert reader.server.get(recovery)["state"] == "dismissed"


@follows("replay.md")
def test_runs_are_replayed_and_cancelled(reader, page):
    server, run_id = reader.server, reader.failed_run()
    dry_run, replay, cancel, rerun, resume, bulk = runnable(page)

    def held_run():
        server.http.post("/api/functions/checkout/pause").raise_for_status()
        return server.run_of(server.send("cart/paid"), "queued")["run_id"]

    server.run(json.loads(reader.type(rerun, RUN=run_id))["run_id"], "failed")
    held = held_run()
    reader.type(resume)
    server.run(held, "cancelled")

    action = f"bulk/{json.loads(reader.type(bulk))['id']}"
    wait_for(lambda: server.get(action)["state"] in ("finished", "stopped"))
    assert server.get(action)["done"] >= 1
    wait_for(lambda: server.get(f"runs/{run_id}/recovery")["state"] == "failed_again")
    assert re.search(r"[1-9]\d* to replay.*Nothing was changed", reader.type(dry_run), re.DOTALL)
    assert re.search(r"finished: [1-9]", reader.type(replay))

    held = held_run()
    reader.type(cancel)
    server.run(held, "cancelled")
    server.http.post("/api/functions/checkout/resume").raise_for_status()


@follows("events.md")
def test_a_webhook_makes_an_event(reader, page):
    create, deliver = runnable(page)
    (event_id,) = json.loads(reader.type(deliver, URL=json.loads(reader.type(create))["url"]))["ids"]
    assert reader.server.routed(event_id)["event_name"] == "stripe/invoice.paid"


@follows("insights.md")
def test_queries_answer(reader, page):
    reader.failed_run()
    (reader.folder / "report.sql").write_text(blocks(page, "sql")[0])
    table, _, answer = reader.follow(page)
    assert re.search(r"failed +[1-9]", table)
    assert "checkout,KeyError," in (reader.folder / "report.csv").read_text()
    assert json.loads(answer).keys() == json.loads(blocks(page, "json")[0]).keys()
    for sql in [sql for other in PAGES for sql in blocks(other, "sql")]:
        assert "rows" in reader.server.http.post("/api/insights", json={"sql": sql}).json(), sql


@follows("sources.md")
def test_files_go_in_and_out(reader, page):
    folder, run_id = reader.folder, reader.failed_run()
    started = {"workflowType": {"name": "Refund"}, "originalExecutionRunId": "0195a1c0-0000-7000-8000-000000000001"}
    event = {"eventId": "1", "eventTime": "2026-03-12T14:05:00Z", "eventType": "EVENT_TYPE_WORKFLOW_EXECUTION_STARTED"}
    (folder / "history.json").write_text(json.dumps([{**event, "workflowExecutionStartedEventAttributes": started}]))
    (folder / "traces.jsonl.gz").write_bytes(gzip.compress(json.dumps({"resourceSpans": [span(1)]}).encode()))
    reader.follow(page, RUN=run_id)
    assert {"temporal", "otlp"} <= {run["source"] for run in reader.server.get("runs")["items"]}
    assert json.loads((folder / "run.json").read_text())["id"] == run_id
    assert run_id in gzip.decompress((folder / "failures.jsonl.gz").read_bytes()).decode()


@follows("run-format.md")
def test_a_run_is_reported(reader, page):
    (run_id,) = json.loads(reader.follow(page)[0])["run_ids"]
    assert reader.server.get(f"runs/{run_id}")["function_id"] == "backup"


@follows("alerts.md")
def test_a_rule_is_added_and_muted(reader, page):
    added, muted, firing = map(json.loads, reader.follow(page))
    assert (added["muted"], muted["muted"], muted["rule_id"], firing["next"]) == (False, True, added["rule_id"], None)


@follows("api.md")
def test_an_event_is_sent(reader, page):
    (event_id,) = json.loads(reader.follow(page)[0])["ids"]
    assert reader.server.routed(event_id)["data"] == {"cents": 1200}


@follows("upgrading.md")
def test_a_retention_is_set(reader, page):
    reader.follow(page, TOKEN="any")
    assert reader.server.get("retention")["days"] == 30


def test_what_is_not_supported_answers_as_the_manual_says(reader):
    paths = ["/v0/connect/start", "/v2/sandboxes", "/v0/gql", "/mcp", "/v1/realtime/sse", "/v1/checkpoint"]
    assert [reader.server.http.post(path, json={}).status_code for path in paths] == [404, 404, 404, 404, 404, 501]
