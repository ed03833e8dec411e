from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import OperationalError, connection, transaction
from django.db.models import F
from django.db.models.functions import Now

from access.models import AuditEntry, Environment
from db.fields import new_id
from runs.actions.many import cancel_runs, replay_runs
from runs.bulk import eligibility, lifecycle, pacing, tasks, work
from runs.models import Attempt, BulkAction, BulkItem, Dismissal, Function, Run
from tests.support.engine import function, invoke, sent
from tests.support.history import add_function, add_run


def replays_of():
    return Counter(Run.objects.exclude(original=None).values_list("original", flat=True))


def replay(run_id):
    return replay_runs(Run.objects.filter(id=run_id)).only()


def test_every_match_is_replayed_once_and_each_has_a_result(incident, monkeypatch):
    monkeypatch.setattr(pacing, "WHOLE_REPLAYS_CHUNK", 2)
    failed = incident.fail(5)
    started = incident.start(reason="The mail server is back")
    assert (started["state"], started["total"], started["done"]) == ("running", 5, 0)
    assert incident.advance(started)["done"] == 2
    assert [item["result"] for item in incident.get(started, "/runs")["items"]] == ["done"] * 2 + ["waiting"] * 3
    ended = incident.finish(started)
    assert (ended["state"], ended["done"], ended["skipped"], ended["replays"]["open"]) == ("finished", 5, 0, 5)
    assert replays_of() == Counter(failed)
    first = incident.get(started, "/runs", limit=3)
    items = first["items"] + incident.get(started, "/runs", cursor=first["next"])["items"]
    assert {item["run_id"]: item["replay_id"] for item in items} == dict(
        Run.objects.exclude(original=None).values_list("original", "id")
    )
    entry = incident.client.get("/api/audit").json()["items"][0]
    assert (entry["actor"], entry["summary"], entry["reason"]) == (
        "JSON API",
        "Replay 5 runs",
        "The mail server is back",
    )


def test_a_draft_says_what_would_happen_and_its_scope_is_frozen(incident):
    failed = incident.fail(2)
    draft = incident.start(dry_run=True)
    assert (draft["state"], draft["total"], draft["completed_steps"]) == ("draft", 2, {"charge-card": 2})
    assert incident.advance(draft)["done"] == 0
    incident.fail(1)
    for _ in range(2):  # a double click
        assert incident.post(f"/{draft['id']}/start").json()["state"] == "running"
    incident.finish(draft)
    assert replays_of() == Counter(failed)
    assert AuditEntry.objects.count() == 1


def test_from_the_failed_step_keeps_what_had_succeeded(incident):
    incident.fail(2)
    incident.finish(incident.start(from_failed_step=True))
    assert [list(sent(call)["steps"]) for call in incident.engine.claim()] == [["charge-card"]] * 2


def test_what_is_left_out_is_counted_and_explained(incident, environment):
    engine = incident.engine
    recovered, replaying, dismissed, again, cancelled, plain = incident.fail(6)
    replay(recovered), engine.finish(*engine.claim())
    replay(again)
    latest = incident.fail_email(*engine.claim()).id
    cancel_runs(Run.objects.filter(id=replay(cancelled)), "Not now.")
    replay(replaying)
    Dismissal.objects.create(chain_id=dismissed, actor="Console", note="Refunded")
    add_run(add_function(environment, "task", "celery", "otlp"), "failed")
    engine.register(function(retries=0), function("old", on="old"))
    engine.send("old"), engine.route()
    cancel_runs(Run.objects.filter(function__key="old"), "Gone.")
    engine.register(function(retries=0))

    ended = incident.finish(incident.start(filter={"last": "1h"}))
    assert ended["skip_reasons"] == {
        "It is already recovered: a replay completed.": 2,
        "Another run of its chain of replays is replayed in its place.": 2,
        "It is being replayed.": 1,
        "It is still open.": 1,
        "It was dismissed.": 1,
        "Stepwell cannot replay work that comes from OpenTelemetry.": 1,
        "The app shop no longer has the function old.": 1,
    }
    assert {item["run_id"] for item in incident.get(ended, "/runs", result="done")["items"]} == {
        latest,
        cancelled,
        plain,
    }


def test_a_child_is_left_to_the_parent_that_invokes_it_again(incident):
    engine = incident.engine
    engine.register(function(retries=0), function("child", on="never", retries=0))
    engine.send()
    (child,) = engine.answer(*engine.claim(), [invoke("ship", "shop-child")])
    engine.fail(*engine.answer(child, {"message": "No carrier"}, 500, x_inngest_no_retry="true"))
    ended = incident.finish(incident.start())
    assert (ended["done"], ended["skip_reasons"]) == (1, {eligibility.INVOKED_AGAIN: 1})
    assert Run.objects.get(status="queued").function.key == "work"
    only_the_child = {"filter": {"function": "child", "status": "failed"}, "dry_run": True}
    assert incident.start(**only_the_child)["skip_reasons"] == {eligibility.INVOKED_AGAIN: 1}

    (again,) = engine.answer(*engine.claim(), [invoke("ship", "shop-child")])
    assert (engine.run(again).replay_of_id, engine.run(again).original_id) == (child.run_id, child.run_id)
    engine.finish(*engine.complete(again))
    assert list(incident.start(**only_the_child)["skip_reasons"]) == ["It is already recovered: a replay completed."]


@pytest.mark.parametrize("outcome", ["open", "completed", "failed"])
def test_a_run_that_someone_else_replays_after_the_draft_is_skipped(incident, outcome):
    first, second = incident.fail(2)
    started = incident.start()
    replay(first)
    (call,) = incident.engine.claim()
    {"open": print, "completed": incident.engine.finish, "failed": incident.engine.fail}[outcome](call)
    ended = incident.finish(started)
    assert (ended["done"], ended["skipped"], replays_of()) == (1, 1, Counter([first, second]))


def test_a_failed_replay_is_skipped_if_its_chain_fails_again_after_the_draft(incident):
    (first,) = incident.fail(1)
    replay(first)
    second = incident.fail_email(*incident.engine.claim()).id
    started = incident.start(run_ids=[second])
    replay(first), incident.engine.fail(*incident.engine.claim())
    assert (started["skipped"], incident.finish(started)["skipped"], replays_of()) == (0, 1, {first: 2})


def test_a_chunk_records_each_result_on_its_own_item(incident):
    after, before, plain = sorted(incident.fail(3))
    Dismissal.objects.create(chain_id=before, actor="Console")
    other, started = incident.start(dry_run=True), incident.start()
    Dismissal.objects.create(chain_id=after, actor="Console")
    incident.finish(started)
    items = BulkItem.objects.values_list("run", "replay", "skip_reason")
    assert set(items.filter(action=started["id"])) == {
        (before, None, "It was dismissed."),
        (after, None, "It was dismissed."),
        (plain, Run.objects.get(original=plain).id, None),
    }
    assert set(items.filter(action=other["id"], skip_reason=None)) == {(after, None, None), (plain, None, None)}


def test_two_people_and_several_workers_at_once_replay_each_run_once(incident, monkeypatch):
    monkeypatch.setattr(pacing, "WHOLE_REPLAYS_CHUNK", 3)
    failed = incident.fail(14)
    actions = [BulkAction.objects.get(id=incident.start()["id"]) for _ in range(2)]

    def finish(action):
        try:
            return work.finish(action)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        ended = list(pool.map(finish, actions * 2))
    assert replays_of() == Counter(failed)
    assert ended[0].done + ended[1].done == ended[0].skipped + ended[1].skipped == 14


def test_a_chunk_that_is_cut_short_is_done_again_whole(incident, monkeypatch):
    failed, started = incident.fail(3), incident.start()

    def lose_the_connection(*_):
        raise OperationalError("The connection was lost")

    with monkeypatch.context() as patch:
        patch.setattr(pacing, "paced_until", lose_the_connection)
        with pytest.raises(OperationalError):
            work.advance(started["id"])
    assert not replays_of()
    assert incident.finish(started)["done"] == 3
    assert replays_of() == Counter(failed)


def test_a_fault_that_would_recur_stops_it_with_the_cause(incident, monkeypatch):
    incident.fail(1)
    monkeypatch.setattr(pacing, "paced_until", lambda *_: 1 / 0)
    ended = incident.finish(incident.start())
    assert (ended["state"], ended["done"], "ZeroDivisionError" in ended["stop_reason"]) == ("stopped", 0, True)


def test_a_task_delivered_twice_acts_once_and_a_lost_one_is_sent_again(incident, monkeypatch):
    messages = []
    monkeypatch.setattr(lifecycle, "send_to_worker", lambda *message: messages.append(message[:2]))
    incident.fail(3)
    started = incident.start(rate=1)
    for message in messages * 2:
        tasks.work_on(*message)
    tasks.sweep()
    assert messages == [(started["id"], 0), (started["id"], 1)]
    BulkAction.objects.update(touched_at=F("touched_at") - timedelta(minutes=1))
    tasks.sweep()
    assert messages[2:] == [(started["id"], 1)]
    assert incident.get(started)["done"] == 1


def test_stop_leaves_the_rest_alone_and_a_new_action_takes_them_up(incident, monkeypatch):
    monkeypatch.setattr(pacing, "WHOLE_REPLAYS_CHUNK", 2)
    failed, started = incident.fail(5), incident.start()
    incident.advance(started)
    assert incident.post(f"/{started['id']}/stop").json()["stop_reason"] == "Stopped by JSON API."
    assert (incident.advance(started)["state"], len(replays_of())) == ("stopped", 2)
    assert incident.finish(incident.start())["done"] == 3
    assert replays_of() == Counter(failed)


def test_an_unconfirmed_draft_is_dropped_after_a_day(incident):
    incident.fail(1)
    kept, _ = incident.start(rate=1), incident.start(dry_run=True)
    BulkAction.objects.update(created_at=F("created_at") - timedelta(hours=25))
    tasks.sweep()
    assert list(BulkItem.objects.values_list("action", flat=True)) == [kept["id"]]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "Give at least one"),
        ({"filter": {}}, "Give at least one"),
        ({"filter": {"last": "all", "sort": "oldest", "time": "queued"}}, "Give at least one"),
        ({"filter": {"status": []}}, "status: This is empty"),
        ({"filter": {"status": "failed", "function": " "}}, "function: This is empty"),
        ({"filter": {"status": "failed", "function": None}}, "valid string"),
        ({"filter": {"staus": "failed"}}, 'Unknown filter "staus"'),
        ({"filter": {"status": "faild"}}, 'Unknown status "faild"'),
        ({"filter": {"status": "failed", "cursor": "x"}}, "Unknown filter"),
        ({"filter": {"function": "work"}}, "Several apps have this id. Name one as the app: blog, shop"),
        ({"filters": {"status": "failed"}}, "filters: Extra"),
        ({"run_ids": []}, "Choose from 1 to"),
        ({"run_ids": ["nope\0"]}, "no run with the id"),
        ({"run_ids": ["x"], "filter": {"status": "failed"}}, "not both"),
        ({"filter": {"status": "failed"}, "rate": 0}, "rate: Ensure"),
        ({"filter": {"status": "failed"}, "reason": "x" * 2000}, "reason: Ensure"),
        ({"filter": {"status": "failed"}, "action": "delete"}, "'replay' or 'cancel'"),
        ({"filter": {"status": "failed"}, "action": "cancel", "canary": 1}, "for replays only"),
    ],
)
def test_an_unclear_request_is_refused_and_changes_nothing(incident, body, cause):
    incident.engine.register(function(app="blog"), app="blog")
    response = incident.post(**{"action": "replay", **body})
    assert response.status_code in (400, 409)
    assert cause in response.json()["error"]
    assert not BulkAction.objects.exists()


def test_nothing_crosses_environments(incident):
    other = add_run(add_function(Environment.objects.create(name="other")), "running")
    assert incident.finish(incident.start("cancel", filter={"status": "running"}))["total"] == 0
    assert incident.post(action="cancel", run_ids=[other.id]).status_code == 400
    theirs = BulkAction.objects.create(environment=other.environment, verb="cancel")
    assert incident.post(f"/{theirs.id}/start").status_code == 404


def test_a_filter_that_can_match_nothing_finishes_at_once(incident):
    ended = incident.finish(incident.start(filter={"function": "unknown"}))
    assert (ended["state"], ended["total"]) == ("finished", 0)


def test_a_draft_reads_few_rows_when_the_statistics_predate_every_invocation(incident, environment):
    owners = {"environment": environment, "function": Function.objects.get()}
    runs = Run.objects.bulk_create(
        Run(id=new_id(), status="completed" if place % 20 else "failed", source="engine", queued_at=Now(), **owners)
        for place in range(2_000)
    )
    step = {"step_key": "call", "name": "call", "number": 1, "latest": True, "kind": "invoke", "status": "failed"}
    Attempt.objects.bulk_create(Attempt(run=run, **step, **owners) for run in runs)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("ANALYZE runs_run, runs_attempt")
        Run.objects.filter(status="failed").update(parent="gone")
        Attempt.objects.filter(run__status="failed").update(child_run="gone")
        assert incident.start(dry_run=True)["total"] == 100
        for index in ("run_by_parent", "attempt_by_child"):
            cursor.execute("SELECT pg_stat_get_xact_tuples_returned(%s::regclass)", [index])
            assert cursor.fetchone()[0] < 1_000
