"""Why a function ran twice: one payload was sent twice, or reached it by two triggers.

Nothing is recorded at intake. A run's payload is compared with those of the runs around it, when someone asks.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from access.models import Environment
from events.models import Event
from runs.models import Function, Run, Source
from runs.sql import sql
from runs.why.diagnosis import MOST_LINKED, Diagnosis, Link
from runs.why.replayers import why_replayed
from ui.formats import length_of

Origin = Event.Origin

# Cron, invocations and the engine's own events repeat themselves by design.
_BY_CODE = [Origin.EVENT_API, Origin.WEBHOOK, Origin.JSON_API]
_BY_HAND = {Origin.CONSOLE.value: "the console", Origin.COMMAND_LINE.value: "the command line"}
_ORIGINS = [str(origin) for origin in (*_BY_CODE, *_BY_HAND)]

_REACH = timedelta(hours=1)
_NEIGHBOURS, _NEIGHBOURS_BYTES = 500, 8 * 2**20
_LATEST, _LARGEST_HASHED = 2_000, 16 * 2**10
_MOST_LINES = 10
# Copies this close together are taken for a mistake: two of one name, more than two, or two of different names.
_A_RETRY, _A_BURST, _ONE_ACTION = timedelta(minutes=10), timedelta(seconds=5), timedelta(seconds=2)
_HABIT_COPIES, _HABIT_SPAN = 4, timedelta(minutes=1)


class _Copy(NamedTuple):
    run_id: str
    event_id: str
    received_at: datetime
    name: str
    origin: str
    has_id: bool


@dataclass(frozen=True)
class _Copies:
    """The runs of one function that had one payload, oldest first."""

    environment: Environment
    function: Function
    all: list[_Copy]
    seen_from: datetime  # an earlier copy would not have been found

    def explain(self, own: _Copy) -> Diagnosis | None:
        if own.name.startswith("inngest/") or (len(self.all) >= _HABIT_COPIES and _span(self.all) > _HABIT_SPAN):
            return None
        near = [copy for copy in self.all if abs(copy.received_at - own.received_at) <= _REACH]
        namesakes = [copy for copy in near if copy.name == own.name]
        # A sender that gave two of them ids of their own meant both.
        if len(namesakes) > 1 and sum(copy.has_id for copy in namesakes) <= 1:
            return self._sent_twice(own, namesakes)
        others = [copy for copy in near if copy.name != own.name]
        other = min(others, key=lambda copy: abs(copy.received_at - own.received_at), default=None)
        return self._two_triggers(own, other) if other and _span([own, other]) <= _A_RETRY else None

    def _sent_twice(self, own: _Copy, copies: list[_Copy]) -> Diagnosis:
        span, last, evidence = _span(copies), copies[-1], self._evidence(own, copies)
        often = f"twice, {length_of(span)} apart" if len(copies) == 2 else f"{len(copies):,} times in {length_of(span)}"
        sent = f"The event {own.name} was sent with the same payload {often}"
        if place := _BY_HAND.get(last.origin):
            return Diagnosis("sent_twice", f"{sent}, the last time from {place}.", evidence, needs_attention=False)
        remedy = "set the webhook's id path" if last.origin == Origin.WEBHOOK else "give the event an id"
        # Unless it is known to have been quiet before, this may be a sender that keeps to a timer.
        is_sudden = copies[0] is self.all[0] and copies[0].received_at - self.seen_from >= 2 * span
        is_mistake = is_sudden and span <= (_A_RETRY if len(copies) == 2 else _A_BURST)
        sentence = f"{sent}, with no event id; {remedy}, and a repeat within 24 hours will start nothing."
        return Diagnosis("sent_twice", sentence, evidence, needs_attention=is_mistake)

    def _two_triggers(self, own: _Copy, other: _Copy) -> Diagnosis:
        first, second = pair = sorted([own, other], key=lambda copy: copy.received_at)
        are_named = {first.name, second.name} <= {trigger.get("event") for trigger in self.function.triggers}
        is_meant = (first.has_id and second.has_id) or second.origin in _BY_HAND
        sentence = (
            f"The events {first.name} and {second.name} came {length_of(_span(pair))} apart with the same payload, "
            "and each triggers this function; to run it once, give both the same event id or remove a trigger."
        )
        triggers = Link.to("See the triggers", "configuration", self.environment, self.function.id)
        is_mistake = are_named and not is_meant and _span(pair) <= _ONE_ACTION
        return Diagnosis("two_triggers", sentence, [*self._evidence(own, pair), triggers], needs_attention=is_mistake)

    def _evidence(self, own: _Copy, copies: list[_Copy]) -> list[Link]:
        others = [copy for copy in copies if copy is not own][:MOST_LINKED]
        if len(others) > 1:
            return [Link.to_run(self.environment, copy.run_id) for copy in others]
        return [
            Link.to("See the other run", "run", self.environment, others[0].run_id),
            Link.to("See the other event", "event", self.environment, others[0].event_id),
        ]


def why_repeated(run: Run) -> list[Diagnosis]:
    if run.source != Source.ENGINE or run.replay_of_id or not run.event_id:
        return []
    return list(filter(None, [_among_neighbours(run), _in_another_app(run)]))


def why_event_repeated(environment: Environment, runs: Sequence[Run]) -> list[Diagnosis]:
    """`runs` are those that one event started, with their replays, oldest first. One diagnosis of each kind."""
    firsts, replays = [run for run in runs if not run.replay_of_id], [run for run in runs if run.replay_of_id]
    for run in runs:
        run.environment = environment
    by_kind = {found.kind: found for run in reversed(firsts[:MOST_LINKED]) for found in why_repeated(run)}
    return [*by_kind.values(), *(why_replayed(replays[-1], is_named=True) if replays else ())]


def recent_repeats(environment: Environment) -> list[Diagnosis]:
    """Those of the last hour that look like mistakes, the latest first."""
    now = timezone.now()
    since = now - 2 * _REACH
    rows = sql.run(
        "find_repeats", environment=environment.id, since=since, most=_LATEST, bytes=_LARGEST_HASHED, origins=_ORIGINS
    )
    groups = defaultdict(list)
    for function_id, digest, _, *columns in rows:
        groups[function_id, digest].append(_Copy(*columns))
    functions = Function.objects.in_bulk({function_id for function_id, _ in groups})
    alike = defaultdict(list)
    for (function_id, _), copies in reversed(groups.items()):
        last = copies[-1]
        found = _Copies(environment, functions[function_id], copies, rows[0][2] or since).explain(last)
        if found and found.needs_attention and last.received_at >= now - _REACH:
            alike[function_id, found.kind].append((last, found))
    lines: dict[str, Diagnosis] = {}
    for (function_id, _), repeats in alike.items():
        (last, found), run_ids = repeats[0], [copy.run_id for copy, _ in repeats]
        key, is_cut = functions[function_id].key, bool(rows[0][2])
        # An event that started several functions twice is one mistake.
        lines.setdefault(last.event_id, found.for_runs(environment, key, run_ids, "repeated another", is_cut))
    return list(lines.values())[:_MOST_LINES]


def _among_neighbours(run: Run) -> Diagnosis | None:
    since = run.queued_at - 2 * _REACH
    rows = sql.run(
        "find_copies",
        function=run.function_id,
        event=run.event_id,
        origins=_ORIGINS,
        queued_at=run.queued_at,
        since=since,
        until=run.queued_at + _REACH,
        most=_NEIGHBOURS,
        bytes=_NEIGHBOURS_BYTES,
    )
    copies = [_Copy(*columns) for _, *columns in rows]
    own = next((copy for copy in copies if copy.run_id == run.id), None)
    return _Copies(run.environment, run.function, copies, rows[0][0] or since).explain(own) if own else None


def _in_another_app(run: Run) -> Diagnosis | None:
    """As when an app has been renamed, and its old self is still synced."""
    namesakes = Function.objects.filter(key=run.function.key).exclude(app=run.function.app_id)
    twins = Run.objects.filter(event=run.event_id, function__in=namesakes, source=Source.ENGINE, replay_of=None)
    if (twin := twins.values_list("id", "function__app", "function__app__name").first()) is None:
        return None
    twin_id, app_id, app_name = twin
    sentence = (
        f"The apps {run.function.app.name} and {app_name} both have a function {run.function.key} that this event "
        "triggers; if one is left over, remove it."
    )
    other_run = Link.to("See the other run", "run", run.environment, twin_id)
    evidence = [other_run, Link.to(f"See {app_name}", "app", run.environment, app_id)]
    return Diagnosis("two_apps", sentence, evidence, needs_attention=False)


def _span(copies: Sequence[_Copy]) -> timedelta:
    return abs(copies[-1].received_at - copies[0].received_at)
