"""The controls that decide whether an event starts a run at all, and the timeouts that end one."""

import time
from collections import Counter

import pytest
from django.db.models.functions import Now

from engine.dispatch.storage import load_jobs
from engine.lifecycle import start_runs
from engine.models import Hold, Name, Wait
from engine.routing import starts
from runs.actions.many import cancel_runs, replay_runs
from runs.models import Function, Run
from tests.support.engine import data_of, function, ran, sent, sleep

BY_USER = {"key": "event.data.user"}


def kinds(engine, events):
    engine.route()
    return [engine.outcome(event).kind for event in events]


def test_each_first_job_is_stored_as_it_was_worked_out(engine, monkeypatch):
    limits = {"concurrency": [{"limit": 1, **BY_USER}], "throttle": {"limit": 1, "period": "1h"}}
    ranked, made = {"priority": {"run": "event.data.n"}}, []
    options = {"plain": {}, "ranked": ranked, "limited": limits | ranked, "paused": limits | ranked}
    engine.register(*(function(key, **config) for key, config in options.items()))
    Function.objects.filter(key="paused").update(paused_at=Now())
    monkeypatch.setattr(starts, "start_runs", lambda runs: (made.extend(runs), start_runs(runs)))
    engine.send(data={"user": "a", "n": 30})
    engine.send(data={"user": "b", "n": -30}, ts=int(time.time() + 60) * 1000)
    engine.route()
    assert Counter(run.job.state for run in made) == {"fresh": 2, "timed": 4, "held": 2}
    stored = {job.run_id: job for job in load_jobs([run.row.id for run in made])}
    assert stored == {run.row.id: run.job for run in made}


def test_a_rate_limit_admits_a_tenth_at_once_and_then_one_an_interval(engine):
    engine.register(function(rateLimit={"limit": 10, "period": "10m", **BY_USER}))
    events = [engine.send(data={"user": user}) for user in ("a", "a", "a", "b", None, None, None)]
    assert kinds(engine, events) == ["started", "started", "rate_limited", *["started"] * 4]
    engine.pass_time(seconds=61)
    assert kinds(engine, [engine.send(data={"user": "a"}) for _ in range(2)]) == ["started", "rate_limited"]


def test_a_backlog_in_the_inbox_is_judged_by_when_its_events_came(engine):
    engine.register(function(rateLimit={"limit": 1, "period": "1m"}))
    first = engine.send()
    engine.pass_time(minutes=2)
    assert kinds(engine, [first, engine.send(), engine.send()]) == ["started", "started", "rate_limited"]


def test_a_rate_that_is_raised_applies_within_one_of_its_intervals(engine):
    engine.start(rateLimit={"limit": 1, "period": "24h"})
    engine.register(function(rateLimit={"limit": 1, "period": "1m"}))
    assert kinds(engine, [engine.send()]) == ["rate_limited"]
    engine.pass_time(seconds=61)
    assert kinds(engine, [engine.send()]) == ["started"]


def test_an_idempotency_key_starts_one_run_a_day_but_lets_a_replay_through(engine):
    call = engine.start({"user": 2**63 + 1}, idempotency="event.data.user", rateLimit={"limit": 1, "period": "1h"})
    again, neighbour = engine.send(data={"user": 2**63 + 1}), engine.send(data={"user": 2**63 + 2})
    assert kinds(engine, [again, neighbour]) == ["duplicate", "started"]
    assert engine.outcome(again).run_id == call.run_id
    engine.fail(call)
    assert replay_runs(Run.objects.filter(id=call.run_id)).done
    engine.pass_time(hours=24)
    assert kinds(engine, [engine.send(data={"user": 2**63 + 1})]) == ["started"]


def test_a_debounce_starts_one_run_with_the_latest_event(engine):
    engine.register(function(debounce={"period": "1m", **BY_USER}))
    first = engine.send(data={"user": "a", "n": 1})
    engine.route()
    engine.pass_time(seconds=50)
    latest = engine.send(data={"user": "a", "n": 2})
    stale = engine.send(data={"user": "a", "n": 3}, ts=int(time.time() * 1000) - 3_600_000)
    engine.route()
    engine.pass_time(seconds=50)
    assert engine.claim() == []
    engine.pass_time(seconds=11)
    assert [data_of(call)["n"] for call in engine.claim()] == [2]
    assert kinds(engine, [first, latest, stale]) == ["debounced", "started", "debounced"]
    assert latest in engine.outcome(first).detail
    assert not Hold.objects.exists()


@pytest.mark.parametrize("is_live", [True, False], ids=["live", "after downtime"])
def test_the_timeout_of_a_debounce_is_a_hard_ceiling(engine, is_live):
    engine.register(function(debounce={"period": "60s", "timeout": "100s"}))
    for n in range(6):
        engine.send(data={"n": n})
        engine.pass_time(seconds=40)
        if is_live:
            engine.route()
    engine.route()
    runs = list(Run.objects.order_by("queued_at"))
    assert [run.event.data["n"] for run in runs] == [2, 5]
    opened_at = engine.environment.events.get(data__n=0).received_at
    assert (runs[0].queued_at - opened_at).total_seconds() == 100


def test_a_batch_starts_when_it_is_full_or_its_time_is_up(engine, client):
    engine.register(function(batchEvents={"maxSize": 3, "timeout": "1m", "if": "event.data.n > 0", **BY_USER}))
    events = [engine.send(data={"user": user, "n": n}) for n, user in enumerate("aaabaa")]

    def batches(calls):
        return sorted([event["data"]["n"] for event in sent(call)["events"]] for call in calls)

    assert batches(calls := engine.claim()) == [[0], [1, 2, 4]]
    engine.complete(*calls)
    engine.pass_time(seconds=61)
    assert batches(engine.claim()) == [[3], [5]]
    assert kinds(engine, events) == ["started", *["batched"] * 5]

    run_id = engine.outcome(events[1]).run_id
    assert [run["run_id"] for run in client.get(f"/v1/events/{events[4]}/runs").json()["data"]] == [run_id]
    assert [run["run_id"] for run in client.get("/api/runs?q=4").json()["items"]] == [run_id]
    assert run_id in client.get(f"/env/dev/events/{events[4]}/").text
    assert run_id in client.get("/env/dev/events/?q=4").text
    replay_runs(Run.objects.filter(id=run_id))
    assert batches(engine.claim()) == [[1, 2, 4]]


def test_a_batch_starts_early_rather_than_grow_too_large(engine, monkeypatch):
    monkeypatch.setattr("engine.routing.starts.MAX_BATCH_BYTES", 2_500)
    engine.register(function(batchEvents={"maxSize": 100, "timeout": "1m"}))
    for _ in range(3):
        engine.send(data={"text": "x" * 1_000})
    assert [len(sent(call)["events"]) for call in engine.claim()] == [2]


def test_held_events_still_run_when_the_option_is_taken_away(engine):
    engine.register(function(batchEvents={"maxSize": 9, "timeout": "1m"}))
    engine.send(), engine.send()
    engine.route()
    engine.register(function())
    engine.pass_time(seconds=61)
    assert [len(sent(call)["events"]) for call in engine.claim()] == [2]


def test_a_singleton_skips_while_its_run_is_open_and_refuses_a_replay(engine):
    ended = engine.finish(engine.start({"user": "a"}, singleton={"mode": "skip", **BY_USER}))
    engine.send(data={"user": "a"})
    (call,) = engine.claim()
    engine.answer(call, [sleep("nap", "1h")])
    events = [engine.send(data={"user": user}) for user in ("a", "b", "b", None, None)]
    assert kinds(engine, events) == ["singleton_busy", "started", "singleton_busy", "started", "started"]
    assert engine.outcome(events[0]).run_id == call.run_id
    assert "singleton" in replay_runs(Run.objects.filter(id=ended.id)).skipped[ended.id]

    cancel_runs(Run.objects.all(), "Enough.")
    assert not Name.objects.exists()
    assert replay_runs(Run.objects.filter(id=ended.id)).done
    assert kinds(engine, [engine.send(data={"user": "a"})]) == ["singleton_busy"]


def test_a_singleton_in_cancel_mode_keeps_the_newest_but_not_for_a_duplicate(engine):
    call = engine.start({"n": 0}, singleton={"mode": "cancel"})
    events = [engine.send(data={"n": 1}), engine.send(data={"n": 2}, id="x"), engine.send(data={"n": 3}, id="x")]
    assert [data_of(call)["n"] for call in engine.claim()] == [2]
    assert (engine.run(call).status, engine.run(call).cancel_event_id) == ("cancelled", events[0])
    assert Run.objects.open().count() == Name.objects.count() == 1


@pytest.mark.parametrize("is_routed", [True, False])
def test_a_singleton_can_be_cancelled_and_started_again_in_one_request(engine, is_routed):
    engine.register(function(singleton={"mode": "skip"}, cancel=[{"event": "stop"}]))
    engine.send()
    if is_routed:
        engine.route()
    before, _, after = engine.send(), engine.send("stop"), engine.send()
    assert kinds(engine, [before, after]) == ["singleton_busy", "started"]
    assert Run.objects.open().get().event_id == after


def test_an_event_that_a_singleton_skipped_can_be_sent_again(engine):
    call = engine.start(singleton={"mode": "skip"})
    assert kinds(engine, [engine.send(id="x")]) == ["singleton_busy"]
    engine.finish(call)
    assert kinds(engine, [engine.send(id="x")]) == ["started"]


def test_a_handler_of_cancellations_is_not_fed_by_its_own(engine):
    engine.register(function(), function("handler", on="inngest/function.cancelled", singleton={"mode": "cancel"}))
    engine.send(), engine.send()
    engine.route()
    cancel_runs(Run.objects.all(), "Enough.")
    for _ in range(10):
        engine.passes.route()
    assert Run.objects.filter(function__key="handler").count() == 2


@pytest.mark.parametrize("limit", [None, 0, -1, 2**53 - 1])
def test_the_ways_of_writing_no_limit(engine, limit):
    engine.start(concurrency=[{"limit": limit}], priority={}, batchEvents={"maxSize": 1, "timeout": "1s"})
    engine.send()
    assert len(engine.claim()) == 1


def test_a_start_timeout_cancels_only_a_run_that_has_not_started(engine):
    call = engine.start(throttle={"limit": 1, "period": "1h"}, timeouts={"start": "1m"})
    engine.answer(call, [sleep("nap", "1h")])
    late = engine.send()
    engine.claim()
    engine.pass_time(seconds=61)
    engine.route()
    assert engine.run(call).status == "sleeping"
    assert "start timeout" in Run.objects.get(event=late, status="cancelled").cancel_reason
    assert not Wait.objects.exists()


def test_a_finish_timeout_counts_sleeps(engine):
    call = engine.start(timeouts={"finish": "1m"})
    engine.answer(call, [sleep("nap", "1h")])
    engine.pass_time(seconds=61)
    engine.route()
    assert (engine.run(call).status, engine.attempts(call)) == ("cancelled", [("nap", 1, "cancelled")])


def test_no_call_is_made_past_a_timeout_even_if_the_router_is_behind(engine):
    call = engine.start(timeouts={"start": "1m", "finish": "1m"})
    engine.send()
    engine.route()
    engine.pass_time(seconds=61)
    call.state = None
    assert engine.rounds.play([engine.answered(call, [ran("a")])], 10, True).calls == []
    assert list(Run.objects.values_list("status", flat=True)) == ["cancelled"] * 2


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"concurrency": [{"limit": 1}] * 3}, "two concurrency limits"),
        ({"concurrency": [{"limit": 1, "scope": "env"}]}, "needs a key"),
        ({"concurrency": [{"limit": "two"}]}, "concurrency[0].limit"),
        ({"concurrency": [{"limit": 1, "key": "event.data."}]}, "column 11, at `concurrency[0].key`"),
        ({"throttle": {"limit": 1, "period": "366d", "burst": 10_000}}, "100 years"),
        ({"rateLimit": {"limit": 0, "period": "1m"}}, "1 or more, at `rateLimit`"),
        ({"throttle": {"limit": 1, "period": "soon"}}, "throttle.period"),
        ({"rateLimit": {"limit": 1, "period": "2d"}}, "at most 24 hours"),
        ({"debounce": {"period": "8d"}}, "7 days"),
        ({"singleton": {"mode": "queue"}}, "singleton.mode"),
        ({"idempotency": "nonsense(event)"}, "Unknown function 'nonsense'"),
        ({"batchEvents": {"maxSize": 5, "timeout": "1s"}, "debounce": {"period": "1s"}}, "cannot be combined"),
        ({"triggers": [{"cron": "61 * * * *"}]}, "bad minute"),
        ({"triggers": [{"cron": "@daily"}]}, "five fields"),
        ({"triggers": [{"cron": "TZ=Mars/Olympus 0 9 * * *"}]}, "unknown time zone"),
        ({"triggers": [{"cron": "TZ=../../etc 0 9 * * *"}]}, "unknown time zone"),
        ({"triggers": [{"cron": "0 0 32 1 *"}]}, "bad day-of-month"),
    ],
)
def test_a_bad_option_fails_the_sync_and_says_where(engine, config, cause):
    with pytest.raises(ValueError, match="Function shop-work") as refusal:
        engine.register(function(**config))
    assert cause in str(refusal.value)
