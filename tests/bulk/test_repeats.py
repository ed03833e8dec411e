"""Ways in which work could run twice although each run is replayed once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Barrier, BrokenBarrierError

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from engine.actions import control
from engine.actions.replays import start_replays
from runs.actions.many import cancel_runs, replay_runs
from runs.bulk import work
from runs.models import Run
from tests.support.engine import ERROR, errored, function, invoke, ran, sent, sleep

FAILED = {"status": "failed"}


def replay(run_id):
    return replay_runs(Run.objects.filter(id=run_id)).only()


def open_keys():
    return sorted(Run.objects.open().values_list("function__key", flat=True))


def invoke_down(engine, *keys):
    """The function `work` invokes the first of these, which invokes the next. Returns the call of the last."""
    engine.register(function(retries=0), *(function(key, on="never", retries=0) for key in keys))
    engine.send()
    (call,) = engine.claim()
    for key in keys:
        (call,) = engine.answer(call, [invoke("ship", f"shop-{key}")])
    return call


def fail_up(engine, call):
    while calls := engine.answer(call, ERROR, 500, x_inngest_no_retry="true"):
        (call,) = calls


def test_a_chain_goes_on_from_its_latest_failure_even_if_only_an_earlier_one_matches(incident):
    engine = incident.engine
    engine.send()
    first = engine.fail(*engine.answer(*engine.claim(), [errored("charge-card")]))
    replay(first.id)
    incident.fail_email(*engine.claim())
    draft = incident.start(filter={"failed_step": "charge-card", "recovery": "unrecovered"}, dry_run=True)
    assert (draft["total"], draft["completed_steps"]) == (1, {"charge-card": 1})
    incident.finish(incident.post(f"/{draft['id']}/start", from_failed_step=True).json())
    assert [list(sent(call)["steps"]) for call in engine.claim()] == [["charge-card"]]


def test_a_step_that_succeeded_only_in_a_cancelled_replay_is_named_and_not_said_to_be_kept(incident):
    engine = incident.engine
    engine.send()
    second = replay(engine.fail(*engine.answer(*engine.claim(), [errored("charge-card")])).id)
    engine.answer(*engine.answer(*engine.claim(), [ran("charge-card")]), [sleep("day", "1d")])
    cancel_runs(Run.objects.filter(id=second), "Not now.")
    draft = incident.start(dry_run=True)
    assert draft["completed_steps"] == draft["steps_not_kept"] == {"charge-card": 1}
    assert "is not kept in 1" in incident.client.get(f"/env/dev/bulk/{draft['id']}/").text


def test_a_step_that_followed_the_failed_one_is_not_said_to_be_kept(incident):
    engine = incident.engine
    engine.send()
    (call,) = engine.claim()
    for step in (ran("charge-card"), errored("ship"), ran("notify")):
        (call,) = engine.answer(call, [step])
    engine.fail(call)
    draft = incident.start(dry_run=True)
    incident.finish(incident.post(f"/{draft['id']}/start", from_failed_step=True).json())
    kept = set(sent(*engine.claim())["steps"])
    assert set(draft["completed_steps"]) - set(draft.get("steps_not_kept", ())) == kept - {"ship"}


@pytest.mark.parametrize("keys", [["child"], ["child", "grandchild"]])
@pytest.mark.parametrize("has_completed", [False, True])
def test_a_run_is_skipped_if_it_would_invoke_again_what_was_replayed_alone(incident, keys, has_completed):
    engine = incident.engine
    fail_up(engine, invoke_down(engine, *keys))
    early = incident.start(filter={**FAILED, "function": "work"})
    incident.finish(incident.start(filter={**FAILED, "function": keys[-1]}))
    if has_completed:
        engine.finish(*engine.claim())
    assert incident.finish(early)["done"] == incident.finish(incident.start())["done"] == 0


def test_a_grandchild_is_left_to_the_run_that_invokes_its_parent_again(incident):
    fail_up(incident.engine, invoke_down(incident.engine, "child", "grandchild"))
    incident.finish(incident.start(run_ids=[run.id for run in Run.objects.exclude(function__key="child")]))
    assert open_keys() == ["work"]
    incident.finish(incident.start())
    assert open_keys() == ["work"]


def test_a_child_whose_own_replay_failed_is_still_left_to_its_parent(incident):
    engine = incident.engine
    fail_up(engine, child := invoke_down(engine, "child"))
    replay(child.run_id), engine.fail(*engine.claim())
    for _ in range(2):
        incident.finish(incident.start())
        assert open_keys() == ["work"]


def test_a_cancelled_child_is_recovered_when_its_parent_invokes_it_again(incident):
    engine = incident.engine
    invoke_down(engine, "child")
    cancel_runs(Run.objects.all(), "Wrong prices.")
    incident.finish(incident.start(filter={"status": "cancelled"}))
    engine.finish(*engine.complete(*engine.answer(*engine.claim(), [invoke("ship", "shop-child")])))
    assert incident.finish(incident.start(filter={"status": "cancelled"}))["done"] == 0


def test_a_child_that_completed_after_its_parent_was_cancelled_is_named(incident):
    engine = incident.engine
    child = invoke_down(engine, "child")
    cancel_runs(Run.objects.filter(function__key="work"), "Wrong prices.")
    engine.finish(child)
    draft = incident.start(filter={"status": "cancelled"}, dry_run=True)
    assert draft["completed_steps"] == draft["steps_not_kept"] == {"ship": 1}


def test_a_parent_and_its_child_replayed_by_two_people_at_once_make_one_run(incident, monkeypatch):
    fail_up(incident.engine, invoke_down(incident.engine, "child"))
    ids = [incident.start(filter={**FAILED, "function": key})["id"] for key in ("work", "child")]
    both_have_checked = Barrier(2)

    def replay_together(replays):
        with suppress(BrokenBarrierError):
            both_have_checked.wait(timeout=1)
        return start_replays(replays)

    def advance(action_id):
        with closing(connection):
            work.advance(action_id)

    monkeypatch.setattr(control, "start_replays", replay_together)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(advance, ids))
    assert len(open_keys()) == 1


def test_a_child_whose_caught_error_is_kept_is_left_for_a_later_replay(incident):
    engine = incident.engine
    (parent,) = engine.answer(invoke_down(engine, "child"), ERROR, 500, x_inngest_no_retry="true")
    incident.fail_email(parent)
    (reason,) = incident.finish(incident.start(from_failed_step=True))["skip_reasons"]
    assert "unless that step's result is kept" in reason
    engine.finish(*engine.claim())
    incident.finish(incident.start())
    assert open_keys() == ["child"]


def test_a_child_is_skipped_if_its_parent_is_replayed_after_the_draft(incident):
    fail_up(incident.engine, invoke_down(incident.engine, "child"))
    started = incident.start(filter={**FAILED, "function": "child"})
    replay(Run.objects.get(function__key="work").id)
    assert (started["skipped"], incident.finish(started)["skipped"], open_keys()) == (0, 1, ["work"])


def test_an_action_that_was_started_before_an_upgrade_still_checks_each_run(incident):
    fail_up(incident.engine, invoke_down(incident.engine, "child"))
    started = incident.start(filter={**FAILED, "function": "child"})
    replay(Run.objects.get(function__key="work").id)
    loader, name = MigrationLoader(connection), ("runs", "0010_quicker_items")
    migration, before = loader.get_migration(*name), loader.project_state(name, at_end=False)
    with connection.schema_editor() as editor:
        migration.unapply(before.clone(), editor)
        migration.apply(before, editor)
    assert (incident.finish(started)["skipped"], open_keys()) == (1, ["work"])
