"""What an event did: its outcomes, and the runs that it started, resumed and cancelled."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Expression, F, Prefetch, QuerySet

from db.arrays import AnyOf, text_array
from events.models import Event, EventQuerySet, InboxItem
from runs.models import Attempt, Outcome, Run

_MOST_SHOWN = 200


@dataclass(frozen=True)
class Effects:
    is_routed: bool
    routing_error: str | None
    outcomes: list[Outcome]
    runs: list[Run]
    resumed: list[Attempt]
    cancelled: list[Run]

    @property
    def not_started(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.has_started]

    @property
    def may_be_cut_short(self) -> bool:
        return _MOST_SHOWN in (len(self.resumed), len(self.cancelled))

    @property
    def may_change(self) -> bool:
        return not self.is_routed or any(run.is_open for run in self.runs) or any(one.is_held for one in self.outcomes)


def run_ids_of(event_ids: list[str] | Expression) -> QuerySet[Any]:
    """The runs that these events started, alone or as part of a batch, and their replays."""
    of_events = AnyOf(F("event"), text_array(event_ids) if isinstance(event_ids, list) else event_ids)
    batches = Outcome.objects.filter(of_events, kind=Outcome.Kind.BATCHED, run__isnull=False).values("run")
    replayed_batches = Run.objects.filter(original__in=batches).values("id")
    return Run.objects.filter(of_events).values("id").union(batches, replayed_batches, all=True)


def effects_of(event: Event) -> Effects:
    # Asked first: once the event has left the inbox, everything that routing writes is there to read.
    unrouted = InboxItem.objects.filter(environment=event.environment_id, event=event).first()
    return Effects(
        unrouted is None,
        unrouted.error if unrouted else None,
        list(event.outcomes.select_related("function__app").order_by("function__key")),
        list(Run.objects.filter(id__in=run_ids_of([event.id])).for_table().order_by("queued_at", "id")),
        list(Attempt.objects.filter(event=event).without_payloads().select_related("function")[:_MOST_SHOWN]),
        list(Run.objects.filter(cancel_event=event).for_table()[:_MOST_SHOWN]),
    )


def with_runs(events: EventQuerySet) -> EventQuerySet:
    """Each event gets its `runs`, and as `batches` the outcomes that put it in a batch after the first event."""
    batches = Outcome.objects.filter(kind=Outcome.Kind.BATCHED, run__isnull=False).exclude(run__event=F("event"))
    shown = batches.select_related("run", "function").only("event", "run__status", "function__name")
    runs = Run.objects.for_table().order_by("queued_at", "id")
    return events.prefetch_related(Prefetch("runs", runs), Prefetch("outcomes", shown, "batches"))
