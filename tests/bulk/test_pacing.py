from datetime import UTC, datetime, timedelta

import pytest

from access.audit import Actor
from runs.actions.many import cancel_runs
from runs.actions.pausing import pause_function
from runs.bulk import pacing
from runs.models import BulkAction, Dismissal, Function, Run
from tests.support.engine import ran, sleep


def test_the_rest_wait_until_every_canary_has_passed(incident):
    incident.fail(5)
    started = incident.start(canary=2)
    assert [incident.advance(started)["done"] for _ in range(2)] == [2, 2]
    first, second = incident.engine.claim()
    incident.engine.finish(first)
    (second,) = incident.engine.answer(second, [ran("charge-card")])
    assert incident.advance(started)["done"] == 2
    # Its end is a month away, but it is past the step that had failed.
    incident.engine.answer(*incident.engine.answer(second, [ran("email")]), [sleep("month", "30d")])
    assert (incident.advance(started)["done"], incident.get(started)["state"]) == (5, "finished")


def test_a_canary_that_sleeps_before_the_failed_step_has_not_passed(incident):
    incident.fail(2)
    started = incident.start(canary=1)
    incident.advance(started)
    incident.engine.answer(*incident.engine.claim(), [sleep("first", "1h")])
    assert (incident.advance(started)["done"], incident.get(started)["state"]) == (1, "running")
    assert "1 replay to go" in incident.client.get(f"/env/dev/bulk/{started['id']}/").text


@pytest.mark.parametrize("fate", ["failed", "was cancelled"])
def test_a_canary_that_does_not_pass_stops_the_rest(incident, fate):
    incident.fail(4)
    started = incident.start(canary=2, brake=50)
    incident.advance(started)
    first, _ = incident.engine.claim()
    incident.fail_email(first) if fate == "failed" else cancel_runs(Run.objects.filter(id=first.run_id), "No.")
    ended = incident.advance(started)
    assert (ended["state"], ended["done"]) == ("stopped", 2)
    assert f"A canary {fate}" in ended["stop_reason"]


def test_the_brake_lets_few_go_at_once_and_stops_when_failures_return(incident):
    incident.fail(16)
    started = incident.start(brake=2)
    assert [incident.advance(started)["done"] for _ in range(2)] == [10, 10]
    calls = incident.engine.claim()
    incident.engine.complete(*calls[:2]), incident.engine.fail(calls[2])
    assert incident.advance(started)["done"] == 13
    incident.engine.fail(calls[3])
    ended = incident.advance(started)
    assert (ended["state"], ended["done"], ended["stop_reason"]) == (
        "stopped",
        13,
        "The brake stopped it: 2 replays failed.",
    )
    assert incident.client.get("/api/audit").json()["items"][0]["actor"] == "Stepwell"


@pytest.mark.parametrize("rate", [1, 7, 60, 1000, 45_000])
def test_the_rate_holds_and_an_hour_of_downtime_is_not_made_up_for(rate):
    action, began = BulkAction(rate=rate), datetime(2027, 1, 1, tzinfo=UTC)

    def play(now, until):
        done = 0
        while now < until:
            allowed = pacing.allowance(action, 0, now)
            action.paced_until = pacing.paced_until(action, allowed.runs, now)
            done, now = done + allowed.runs, now + timedelta(seconds=allowed.wait_seconds + 0.05)
        return done

    assert play(began, began + timedelta(minutes=5)) == pytest.approx(5 * rate, rel=0.01, abs=1)
    later = began + timedelta(hours=1)
    assert play(later, later + timedelta(minutes=1)) <= 1.06 * rate + 1


def test_the_options_of_a_dry_run_hold_when_it_is_started(incident):
    incident.fail(3)
    draft = incident.start(canary=1, reason="Mail is back", dry_run=True)
    assert 'name="canary" value="1"' in incident.client.get(f"/env/dev/bulk/{draft['id']}/").text
    started = incident.post(f"/{draft['id']}/start", brake=2).json()
    assert (started["reason"], started["brake"], incident.advance(started)["done"]) == ("Mail is back", 2, 1)


def test_a_canary_says_that_it_waits_for_a_paused_function(incident, environment):
    incident.fail(2)
    pause_function(Actor(environment, "Console"), Function.objects.get())
    assert "work is paused" in incident.advance(incident.start(canary=1))["waiting_for"]


def test_a_run_that_is_skipped_after_the_draft_is_no_canary(incident):
    first, *_ = sorted(incident.fail(4))
    started = incident.start(canary=2)
    Dismissal.objects.create(chain_id=first, actor="Console")
    for _ in range(3):
        waiting = incident.advance(started)
    assert (waiting["state"], waiting["done"], waiting["skipped"]) == ("running", 2, 1)
    assert "2 replays to go" in waiting["waiting_for"]
