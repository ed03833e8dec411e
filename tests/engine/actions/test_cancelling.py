"""Cancel takes effect at once, whatever an open run is doing, and nothing that comes later changes it."""

import time

import pytest

from access.audit import Actor
from engine.models import Gate, Job, Name, Wait
from runs.actions.many import cancel_runs
from runs.actions.pausing import pause_function, resume_function
from runs.models import Attempt, Function, Run
from tests.support.engine import ERROR, errored, function, planned, ran, signal, sleep, wait

LIMITS = {"concurrency": [{"limit": 5}], "timeouts": {"start": "1d", "finish": "1d"}, "singleton": {"mode": "skip"}}
# What brings a run to each status, and leaves some calls in flight.
STEPS = {
    "running": [planned("a"), planned("b"), planned("c"), planned("d")],
    "retrying": [errored("a")],
    "sleeping": [sleep("a", "1h")],
    "waiting": [wait("a", "paid"), signal("b", "approved"), sleep("c", "1h")],
}


def stored():
    return list(Run.objects.values()), list(Attempt.objects.order_by("step_key", "number").values())


@pytest.mark.parametrize("is_paused", [False, True], ids=["active", "paused"])
@pytest.mark.parametrize("state", ["queued", "scheduled", *STEPS])
def test_nothing_follows_a_cancel(engine, state, is_paused):
    engine.register(function(retries=3, **LIMITS), function("on-failure", on="inngest/function.failed"))
    actor, work = Actor(engine.environment, "Test"), Function.objects.get(key="work")
    engine.send(ts=int(time.time() + 600) * 1000 if state == "scheduled" else None)
    engine.route()
    engine.rounds.play([], 0, True)  # a run that is due now has its slot
    in_flight = engine.answer(*engine.claim(), STEPS[state], retry_after="600") if state in STEPS else []
    if is_paused:
        pause_function(actor, work)
        assert engine.claim() == []
    assert Run.objects.get().status == (state if state in STEPS else "queued")

    cancel_runs(Run.objects.all(), "Enough.").only()
    assert Run.objects.get().status == "cancelled"
    assert not any(attempt.is_open for attempt in Attempt.objects.all())
    cancelled = stored()

    late = [([ran("a")], 206), ([errored("b")], 206), (ERROR, 500), ("done", 200)]
    for call, (body, status) in zip(in_flight, late, strict=bool(in_flight)):
        assert engine.answer(call, body, status) == []
    engine.send("paid")
    resume_function(actor, work)
    assert (engine.claim(), stored()) == ([], cancelled)
    engine.pass_time(days=2)
    assert (engine.claim(), Run.objects.get().status) == ([], "cancelled")
    assert [model.objects.count() for model in (Job, Wait, Name, Gate)] == [0, 0, 0, 0]
