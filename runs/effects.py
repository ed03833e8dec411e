"""What an event did: its outcomes, its runs and the waits that it resumed."""

from dataclasses import dataclass

from django.db.models import Prefetch

from events.models import Event, EventQuerySet, InboxItem
from runs.models import Attempt, Outcome, Run

_MOST_SHOWN = 200


@dataclass(frozen=True)
class Effects:
    is_routed: bool
    outcomes: list[Outcome]
    runs: list[Run]
    resumed: list[Attempt]
    more_resumed: bool

    @property
    def not_started(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.kind != Outcome.Kind.STARTED]

    @property
    def may_change(self) -> bool:
        return not self.is_routed or any(run.is_open for run in self.runs)


def effects_of(event: Event) -> Effects:
    # Asked first: once the event has left the inbox, everything that routing writes is there to read.
    is_routed = not InboxItem.objects.filter(environment=event.environment_id, event=event).exists()
    resumed = list(Attempt.objects.filter(event=event).without_payloads().select_related("function")[: _MOST_SHOWN + 1])
    return Effects(
        is_routed,
        list(event.outcomes.select_related("function__app").order_by("function__key")),
        list(Run.objects.filter(event=event).for_table().order_by("queued_at", "id")),
        resumed[:_MOST_SHOWN],
        len(resumed) > _MOST_SHOWN,
    )


def with_runs(events: EventQuerySet) -> EventQuerySet:
    return events.prefetch_related(Prefetch("runs", Run.objects.for_table().order_by("queued_at", "id")))
