"""Why a step still waits: its event came too early, differed, has another name, or has not come.

Most events of a name are for other runs. Only one that looks meant for this wait is a reason for attention.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from django.urls import reverse

from access.models import Environment
from engine.why.differences import difference_of, similar_names, words_of
from engine.why.sql import sql
from engine.why.waiters import Stretch, Waiter, load_waiters, search
from events import payloads
from events.names import received_names
from events.store import StoredEvent
from runs.why.diagnosis import Diagnosis, Fix, Link, exactly
from ui.formats import length_of

WAIT_KINDS = ("event_came", "early_event", "field_differed", "similar_name", "no_event")

_WAITS_OF_A_RUN, _WAITS_SAMPLED, _MOST_LINES = 20, 100, 5
_LARGEST_SAMPLED_TRIGGER = 64 * 2**10
_MOST_NAMES, _MOST_SIMILAR = 2_000, 2
# Events read from each end of a stretch. Waits that are looked into together share them, down to the least.
_MOST_READ, _LEAST_READ = 2_000, 25
_MOST_LOADED, _LEAST_LOADED = 25, 3
_SWAPPED_WITHIN = timedelta(minutes=1)  # an event may overtake the one that starts its run
_RECURRING = 3  # so many matching events are a stream, whose next one the wait wants


def why_waiting(environment: Environment, run_id: str, step_keys: Sequence[str]) -> list[Diagnosis]:
    """Those of its waits that need attention, or else the first of them."""
    waiters = load_waiters((run_id, key) for key in step_keys[:_WAITS_OF_A_RUN])
    found = _diagnose(environment, sorted(waiters, key=lambda waiter: (waiter.wait.expires_at, waiter.step_name)))
    return [one for one in found if one.needs_attention][:_MOST_LINES] or found[:1]


def missed_events(environment: Environment) -> Iterator[Diagnosis]:
    sample = sql.run("sample_waits", environment=environment.id, most=_WAITS_SAMPLED)
    waiters = load_waiters([row[:2] for row in sample], _LARGEST_SAMPLED_TRIGGER) if sample else []
    alike = defaultdict(list)
    for waiter, found in zip(waiters, _diagnose(environment, waiters), strict=True):
        if found.needs_attention:
            alike[waiter.function_id, waiter.event_name, found.kind].append(waiter)
    with_more = {run_id for run_id, _, has_more in sample if has_more}
    for group in sorted(alike.values(), key=len, reverse=True)[:_MOST_LINES]:
        # Looked into as its own page would, which reads further and may find that all is well.
        (found,), first = _diagnose(environment, group[:1]), group[0]
        if found.needs_attention:
            run_ids = list(dict.fromkeys(waiter.wait.run_id for waiter in group))
            how = f"{'is' if len(run_ids) == 1 else 'are'} still waiting"
            yield found.for_runs(environment, first.function_key, run_ids, how, run_ids[0] in with_more)


def _diagnose(environment: Environment, waiters: Sequence[Waiter]) -> list[Diagnosis]:
    if not waiters:
        return []
    names = received_names(environment, "", _MOST_NAMES)
    similar = {name: similar_names(name, names) for name in {waiter.event_name for waiter in waiters}}
    most = max(_MOST_READ // len(waiters), _LEAST_READ)
    inquiries = [_Inquiry.of(environment, waiter, names, similar[waiter.event_name], most) for waiter in waiters]
    stretches = [stretch for one in inquiries for stretch in (one.before, one.first, one.latest, *one.similar)]
    search(environment.id, stretches, most, max(_MOST_LOADED // len(waiters), _LEAST_LOADED))
    return [inquiry.conclude() for inquiry in inquiries]


@dataclass(frozen=True)
class _Inquiry:
    environment: Environment
    waiter: Waiter
    before: Stretch
    first: Stretch
    latest: Stretch
    similar: list[Stretch]
    is_unheard_of: bool  # no event of its name is stored at all
    most_read: int

    @classmethod
    def of(
        cls, environment: Environment, waiter: Waiter, names: list[str], similar: list[str], most_read: int
    ) -> "_Inquiry":
        name, wait = waiter.event_name, waiter.wait
        is_unheard_of = name not in names and len(names) < _MOST_NAMES
        suspects = [other for other in similar if other != waiter.trigger.name and other not in waiter.used]
        return cls(
            environment,
            waiter,
            Stretch(waiter, name, waiter.earliest, wait.since),
            Stretch(waiter, name, wait.since, wait.expires_at, is_backwards=False),
            Stretch(waiter, name, wait.since, wait.expires_at),
            [Stretch(waiter, other, waiter.earliest, wait.expires_at) for other in suspects[:_MOST_SIMILAR]],
            is_unheard_of,
            most_read,
        )

    def conclude(self) -> Diagnosis:
        since = [candidate.event for candidate in (*self.latest.candidates, *self.first.candidates)]
        if event := next(filter(self.waiter.would_take, since), None):
            sentence = f"A matching event {event.name} has come, and the engine has yet to route it."
            return Diagnosis("event_came", sentence, [self._link(event)], needs_attention=False)
        differed = self._differed(since)
        slip = differed if differed and differed.needs_attention else None
        found = filter(None, [self._too_early(), slip, self._misnamed(), differed])
        best = max(found, key=lambda one: one.needs_attention, default=None) or self._none_came()
        wait = self.waiter.wait
        step = Link.to("See the step", "run", self.environment, wait.run_id, step=wait.step_key)
        return replace(best, sentence=payloads.storable(best.sentence), evidence=[*best.evidence, step])

    def _too_early(self) -> Diagnosis | None:
        waiter, wait = self.waiter, self.waiter.wait
        early = [candidate for candidate in self.before.candidates if waiter.came_early(candidate.event)]
        if not early:
            return None
        event, is_anothers = max(early, key=lambda candidate: candidate.event.received_at)
        began_at = waiter.trigger.received_at
        is_stream = len(early) >= _RECURRING or any(one.event.received_at < began_at - _SWAPPED_WITHIN for one in early)
        if event.received_at < began_at and (is_anothers or len(early) >= _RECURRING):
            return None
        gap = length_of(wait.since - event.received_at)
        sentence = f"A matching event {event.name} came too early, {gap} before the wait began."
        deliver = Fix(
            "Deliver the early event",
            reverse("deliver", args=[self.environment.name, wait.run_id]),
            {"step_id": wait.step_key, "event_id": event.id},
            f"/api/runs/{wait.run_id}/deliver",
        )
        return Diagnosis("early_event", sentence, [self._link(event)], [deliver], not (is_anothers or is_stream))

    def _differed(self, events: list[StoredEvent]) -> Diagnosis | None:
        name, count = self.waiter.event_name, max(self.first.seen, self.latest.seen)
        if not count:
            return None
        many = f"{count:,}{'+' * (count >= self.most_read)} events {name} came, but none matched"
        opening, evidence, is_slip = many, [self._all_named(name)], False
        if events:  # they may all be too large to read
            differences = [(event, *difference_of(self.waiter, event)) for event in events]
            event, words, is_slip = max(differences, key=lambda difference: difference[2])
            opening = (
                f"An event {name} came, but {words}" if count == 1 or is_slip else f"{many}: in the nearest, {words}"
            )
            evidence.insert(0, self._link(event))
        sentence = f"{opening}; the wait {self._times_out}."
        return Diagnosis("field_differed", sentence, evidence, needs_attention=is_slip)

    def _misnamed(self) -> Diagnosis | None:
        events = [candidate.event for stretch in self.similar for candidate in stretch.candidates]
        recent = [event for event in events if event.received_at >= self.waiter.trigger.received_at - _SWAPPED_WITHIN]
        meant = next(filter(self.waiter.would_take, recent), None)
        if (event := meant or (next(iter(events), None) if self.is_unheard_of else None)) is None:
            return None
        sentence = (
            f"The wait is for {self.waiter.event_name}, but a similar name, {event.name}, "
            f"is being sent{', and one of those would have matched' * bool(meant)}; it {self._times_out}."
        )
        evidence = [self._link(event), self._all_named(event.name)]
        # While its own name is in use, one that only resembles it may well be another event.
        is_misspelt = self.is_unheard_of or words_of(event.name) == words_of(self.waiter.event_name)
        return Diagnosis("similar_name", sentence, evidence, needs_attention=bool(meant) and is_misspelt)

    def _none_came(self) -> Diagnosis:
        name = self.waiter.event_name
        sentence = f"{self.waiter.step_name} waits for the event {name}, but none has come; it {self._times_out}."
        return Diagnosis("no_event", sentence, [self._all_named(name)], needs_attention=False)

    @property
    def _times_out(self) -> str:
        return f"times out at {exactly(self.waiter.wait.expires_at)}"

    def _link(self, event: StoredEvent) -> Link:
        return Link.to("See the event", "event", self.environment, event.id)

    def _all_named(self, name: str) -> Link:
        return Link.to("See all of that name", "events", self.environment, name=name, last="all")
