"""What a step with no recorded arguments could read: its run's events, and the outputs of the steps before it."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Case, F, Func, IntegerField, Q, When

from events import payloads
from events.models import Event
from runs.models import Attempt, Run, Status

_MOST_STEPS, _MOST_BYTES = 20, 4_000


@dataclass(frozen=True)
class EarlierOutputs:
    count: int
    shown: int  # the latest of them
    text: str | None  # a JSON object of the small ones, by the step's name
    too_large: list[Attempt]  # the others, each with its output's `size`


def event_payloads(run: Run) -> str | None:
    """The payload of the run's event, or a list of those of its batch."""
    found = dict(Event.objects.filter(id__in=run.event_ids).values_list("id", "payload"))
    texts = [found[event_id] for event_id in run.event_ids if event_id in found]
    return f"[{','.join(texts)}]" if run.more_event_ids and texts else next(iter(texts), None)


def earlier_outputs(run: Run, step_key: str, began_at: datetime) -> EarlierOutputs:
    earlier = run.attempts.filter(Q(ended_at__lte=began_at) | Q(kept_from__isnull=False), status=Status.COMPLETED)
    earlier = earlier.filter(output__isnull=False).exclude(step_key=step_key)
    newest_first = (
        earlier.without_payloads()
        .annotate(size=Func("output", function="octet_length", output_field=IntegerField()))
        .annotate(small=Case(When(size__lte=_MOST_BYTES, then=F("output"))))
        .order_by(F("ended_at").desc(nulls_last=True), "-position", "-step_key")
    )
    latest = list(newest_first[:_MOST_STEPS])[::-1]
    members = [f"{payloads.encode(one.name)}:{one.small}" for one in latest if one.small]
    text = f"{{{','.join(members)}}}" if members else None
    return EarlierOutputs(earlier.count(), len(latest), text, [one for one in latest if not one.small])
