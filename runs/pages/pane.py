"""The detail beside the waterfall: which attempt is selected, and what is shown of it."""

import json
import zlib
from dataclasses import dataclass
from functools import cached_property

from django.http import Http404, HttpRequest

from events import payloads
from events.models import Event
from runs.models import Attempt, Run
from runs.steps import Step, step_to_blame

_ERROR_CHARACTERS = 20_000


@dataclass(frozen=True)
class Pane:
    """The selected attempt, or the run itself."""

    subject: Attempt | Run
    step: Step | None
    chosen_number: int | None  # set when one attempt was asked for, rather than its step
    tab: str
    text: str | None  # the JSON under that tab

    @property
    def step_key(self) -> str:
        return self.step.latest.step_key if self.step else ""

    @property
    def tabs(self) -> list[str]:
        return [
            "error" if self.subject.error else "output",
            "input",
            *(["metadata"] if self.subject.attributes else []),
        ]

    @property
    def version(self) -> int:
        attempts = [attempt.status for attempt in self.step.attempts] if self.step else []
        more = [self.subject.attributes, getattr(self.subject, "child_run_id", None)]
        return zlib.crc32(
            repr([self.subject.pk, self.subject.status, self.chosen_number, self.tab, attempts, *more]).encode()
        )

    @cached_property
    def error(self) -> dict[str, str]:
        fields = json.loads(self.subject.error or "{}")
        parts = {name: fields.get(name) for name in ("name", "message", "stack")}
        return {name: payloads.storable(part[:_ERROR_CHARACTERS]) for name, part in parts.items() if part}

    @property
    def stack_lines(self) -> list[str]:
        # Python's ^^^ lines point at nothing once the line above has wrapped.
        return [line for line in self.error.get("stack", "").splitlines() if line.strip(" ^~")]


def select_pane(request: HttpRequest, run: Run, steps: list[Step]) -> Pane:
    step = step_to_blame(run, steps)
    if (key := request.GET.get("step")) is not None:
        step = next((step for step in steps if step.latest.step_key == key), None)
        if key and step is None:
            raise Http404("This run has no such step.")
    subject: Attempt | Run = run
    chosen = None
    if step:
        chosen = next((one for one in step.attempts if str(one.number) == request.GET.get("attempt")), None)
        subject = Attempt.objects.get(pk=(chosen or step.latest).pk)
    number = chosen.number if chosen else None

    recorded_input = subject.input if isinstance(subject, Attempt) else None
    has_result = subject.error or not subject.is_open
    tab = request.GET.get("tab", "" if has_result else "input")
    if tab == "input":
        return Pane(subject, step, number, tab, recorded_input or _event_payloads(run))
    if tab == "metadata" and subject.attributes:
        return Pane(subject, step, number, tab, payloads.encode(subject.attributes))
    return Pane(subject, step, number, "error" if subject.error else "output", subject.error or subject.output)


def _event_payloads(run: Run) -> str | None:
    """The payload of the run's event, or a list of those of its batch."""
    found = dict(Event.objects.filter(id__in=run.event_ids).values_list("id", "payload"))
    texts = [found[event_id] for event_id in run.event_ids if event_id in found]
    return f"[{','.join(texts)}]" if run.more_event_ids else next(iter(texts), None)
