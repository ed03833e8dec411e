"""What an event did: its outcomes, and the runs that it started, resumed and cancelled."""

import re
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Expression, F, Func, OuterRef, Prefetch, Q, Subquery, TextField, Value
from django.db.models.functions import Replace
from django.utils import timezone

from db.arrays import AnyOf, text_array
from db.fields import ID_PATTERN
from events.models import Event, EventQuerySet, InboxItem
from runs.models import Attempt, Outcome, Run

_MOST_SHOWN = 200
_FRESH_FOR = timedelta(seconds=5)


@dataclass(frozen=True)
class NotStarted:
    outcome: Outcome

    @property
    def reason(self) -> list[tuple[str, str]]:
        """The detail in parts, each with its kind: text, code, or an event's id."""
        is_debounced = self.outcome.kind == Outcome.Kind.DEBOUNCED
        marked, kind = (f"({ID_PATTERN})", "event") if is_debounced else ("`([^`]*)`", "code")
        parts = re.split(marked, self.outcome.detail or "")
        return [(kind if place % 2 else "text", part) for place, part in enumerate(parts) if part]


@dataclass(frozen=True)
class Effects:
    is_routed: bool
    is_fresh: bool  # a wait that it ended is recorded a moment after it is routed
    routing_error: str | None
    outcomes: list[Outcome]
    runs: list[Run]
    resumed: list[Attempt]
    cancelled: list[Run]

    @property
    def not_started(self) -> list[NotStarted]:
        return [NotStarted(outcome) for outcome in self.outcomes if not outcome.has_started]

    @property
    def triggered_count(self) -> int:
        return len({run.function_id for run in self.runs})

    @property
    def original_event_id(self) -> str | None:
        """Of the event that this one repeats."""
        originals = (one.run for one in self.outcomes if one.kind == Outcome.Kind.DUPLICATE)
        return next((run.event_id for run in originals if run), None)

    @property
    def is_unheard(self) -> bool:
        return self.is_routed and not (self.outcomes or self.runs or self.resumed or self.cancelled)

    @property
    def may_be_cut_short(self) -> bool:
        return _MOST_SHOWN in (len(self.resumed), len(self.cancelled))

    @property
    def may_change(self) -> bool:
        is_unsettled = self.is_fresh or not self.is_routed or any(one.is_held for one in self.outcomes)
        return is_unsettled or any(run.is_open for run in self.runs)


class _RunIds(Func):
    """Written out, since the ORM would evaluate the array of events once for each branch."""

    template = """ARRAY(
        SELECT found.id FROM unnest(%(expressions)s) AS wanted (id), LATERAL (
            SELECT id FROM runs_run WHERE event_id = wanted.id
            UNION ALL
            SELECT unnest(run_id || ARRAY(SELECT id FROM runs_run WHERE original_id = run_id))
            FROM runs_outcome WHERE event_id = wanted.id AND kind = 'batched'
        ) AS found
    )"""


def started_by(event_ids: list[str] | Expression) -> Q:
    """The runs that these events started, alone or as part of a batch, and their replays."""
    return Q(AnyOf(F("id"), _RunIds(text_array(event_ids) if isinstance(event_ids, list) else event_ids)))


def effects_of(event: Event) -> Effects:
    # Asked first: once the event has left the inbox, everything that routing writes is there to read.
    unrouted = InboxItem.objects.filter(environment=event.environment_id, event=event).first()
    its_run = Prefetch("run", Run.objects.only("event"))  # None if retention has deleted it
    return Effects(
        unrouted is None,
        timezone.now() - event.received_at < _FRESH_FOR,
        unrouted.error if unrouted else None,
        list(event.outcomes.select_related("function__app").prefetch_related(its_run).order_by("function__key")),
        list(Run.objects.filter(started_by([event.id])).for_table().order_by("queued_at", "id")),
        list(Attempt.objects.filter(event=event).without_payloads().select_related("function")[:_MOST_SHOWN]),
        list(Run.objects.filter(cancel_event=event).for_table()[:_MOST_SHOWN]),
    )


def with_runs(events: EventQuerySet) -> EventQuerySet:
    """Each event gets its `runs`, and as `batches` the outcomes that put it in a batch after the first event.

    For one that started none, the annotations say in a word what it did instead.
    """
    batches = Outcome.objects.filter(kind=Outcome.Kind.BATCHED, run__isnull=False).exclude(run__event=F("event"))
    shown = batches.select_related("run", "function").only("event", "run__status", "function__name")
    runs = Run.objects.for_table().order_by("queued_at", "id")
    own = Outcome.objects.filter(event=OuterRef("id"))
    return events.prefetch_related(Prefetch("runs", runs), Prefetch("outcomes", shown, "batches")).annotate(
        first_outcome=Replace(
            Subquery(own.order_by("kind").values("kind")[:1]), Value("_"), Value(" "), output_field=TextField()
        ),
        resumed_run_id=Subquery(Attempt.objects.filter(event=OuterRef("id")).values("run")[:1]),
        cancelled_run_id=Subquery(Run.objects.filter(cancel_event=OuterRef("id")).values("id")[:1]),
    )


def may_change(event: Event) -> bool:
    """For an event from `with_runs`. One that has started nothing may be waiting for the router, or for its batch."""
    runs = [*event.runs.all(), *(outcome.run for outcome in vars(event)["batches"])]
    return not runs or any(run.is_open for run in runs)
