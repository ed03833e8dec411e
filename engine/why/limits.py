"""Why a job is blocked: which limit is full, for which key, who holds its slots, and when the job's turn comes."""

from datetime import datetime, timedelta

from django.contrib.humanize.templatetags.humanize import ordinal

from engine.catalog import EngineFunction
from engine.expressions import ExpressionError, compile_expression
from engine.expressions.reasons import show
from engine.models import Gate, Job, Lane
from engine.protocol.wording import SHARED
from engine.why.sql import sql
from events import payloads
from events.store import load_events
from runs.models import Run
from runs.why.diagnosis import Diagnosis, Link, exactly
from ui.formats import MOST_COUNTED, counted, length_of

STALLED_AFTER = timedelta(minutes=10)
_MOST_HOLDERS = 5
_CENTURY = timedelta(days=36_525)


def why_blocked(run: Run, job: Job, now: datetime) -> Diagnosis | None:
    function, lane = EngineFunction.of(run.function), Lane.objects.filter(id=job.lane or 0).first()
    if lane is None or lane.rules != function.gates.fingerprint:
        return None  # it is about to be let through, or to face the limits that a sync has brought
    where = {"lane": lane.id, "gate": lane.gate, "head": lane.head, "turn": lane.turn, "run_rank": job.run_rank}
    ((own, others),) = sql.run("count_ahead", **where, most=MOST_COUNTED)
    ahead = own + others
    place = place_in_words(ahead, is_estimate=bool(others))
    settings = Link.to("See the limit", "configuration", run.environment, run.function_id)
    if lane.gate == lane.throttle:
        sentence = f"It is {place} under {_throttle(run, function, lane, ahead, now)}."
        return Diagnosis("throttle", sentence, [settings], needs_attention=False)

    on_runs = function.flow.run_concurrency or []
    gates = zip(lane.slots or (), [*function.flow.concurrency_limits, *on_runs], strict=False)
    # Two shared limits may name one key.
    limit = min((limit for gate, limit in gates if gate == lane.gate), key=lambda limit: limit.slots)
    is_on_runs = any(limit is one for one in on_runs)
    size = counted(limit.slots, "open run") if is_on_runs else f"{limit.slots:,}"
    shared = "" if is_on_runs or limit.scope not in SHARED else f"{SHARED[limit.scope]},"
    sentence = f"It is {place} for a slot: the concurrency limit of {size}{_for_key(run, limit.key)}{shared} is full."
    holders = sql.run(
        "find_holders", environment=run.environment_id, function=run.function_id, gate=lane.gate, most=_MOST_HOLDERS
    )
    held_by = [Link.to_run(run.environment, run_id, "Held by") for (run_id,) in holders]
    is_stalled = max(filter(None, [job.due_at, lane.served_at])) < now - STALLED_AFTER
    return Diagnosis("concurrency", sentence, [*held_by, settings], needs_attention=is_stalled)


def place_in_words(ahead: int, is_estimate: bool = False) -> str:
    if ahead >= MOST_COUNTED:
        return f"in line behind {MOST_COUNTED:,}+ others"
    return f"{'about ' * is_estimate}{ordinal(ahead + 1)} in line" if ahead else "next in line"


def _throttle(run: Run, function: EngineFunction, lane: Lane, ahead: int, now: datetime) -> str:
    throttle, rate = function.flow.throttle, function.gates.rate
    assert throttle is not None
    assert rate is not None
    full_at = rate.settle(Gate.objects.filter(key=lane.gate).values_list("full_at", flat=True).first(), now)
    most = min(MOST_COUNTED, _CENTURY // rate.interval)  # far enough ahead, there is no date to give
    turn_at = max(now, rate.next_token_at(full_at or now) + min(ahead, most) * rate.interval)
    return (
        f"the throttle of {throttle.limit:,} in {length_of(throttle.period)}{_for_key(run, throttle.key)}, "
        f"and its turn comes {'after' if ahead >= most else 'at about'} {exactly(turn_at)}"
    )


def _for_key(run: Run, source: str | None) -> str:
    if not source or not (event := load_events([run.event_id or ""]).get(run.event_id or "")):
        return ""
    try:
        value = compile_expression(source).evaluate(event.value)
    except ExpressionError:
        return ""
    if value is None:
        return f" for events with no {source[:200]}"
    is_constant = source.strip("'\" ") == value
    return payloads.storable(f" for {show(value)}" if is_constant else f" for {source[:200]} = {show(value)}")
