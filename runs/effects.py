"""What an event did: its outcomes, and the runs that it started, resumed and cancelled."""

from dataclasses import dataclass

from django.db.models import Prefetch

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
        return [outcome for outcome in self.outcomes if outcome.kind != Outcome.Kind.STARTED]

    @property
    def may_be_cut_short(self) -> bool:
        return _MOST_SHOWN in (len(self.resumed), len(self.cancelled))

    @property
    def may_change(self) -> bool:
        return not self.is_routed or any(run.is_open for run in self.runs)


def effects_of(event: Event) -> Effects:
    # Asked first: once the event has left the inbox, everything that routing writes is there to read.
    unrouted = InboxItem.objects.filter(environment=event.environment_id, event=event).first()
    return Effects(
        unrouted is None,
        unrouted.error if unrouted else None,
        list(event.outcomes.select_related("function__app").order_by("function__key")),
        list(Run.objects.filter(event=event).for_table().order_by("queued_at", "id")),
        list(Attempt.objects.filter(event=event).without_payloads().select_related("function")[:_MOST_SHOWN]),
        list(Run.objects.filter(cancel_event=event).for_table()[:_MOST_SHOWN]),
    )


def with_runs(events: EventQuerySet) -> EventQuerySet:
    return events.prefetch_related(Prefetch("runs", Run.objects.for_table().order_by("queued_at", "id")))
