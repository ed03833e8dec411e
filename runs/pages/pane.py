"""The detail beside the waterfall: which attempt is selected, and what is shown of it."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

from django.http import QueryDict

from events import payloads
from runs.error_chain import Error, read_chain
from runs.inputs import EarlierOutputs, earlier_outputs, event_payloads
from runs.models import Attempt, Run, RunQuerySet
from runs.steps import Step, key_to_blame
from runs.why.holdups import Wait, load_waits
from ui.filters import InvalidFilter
from ui.paging import Page, keyset_page

_TABS = ("error", "output", "input", "metadata", "children", "replays")


class BadSelection(Exception):
    """The address names something that this run does not have."""


@dataclass(frozen=True)
class Pane:
    """A step, one attempt at it, or the run itself. Payloads are read only when they are shown."""

    run: Run
    step: Step | None
    chosen: Attempt | None  # set when one attempt was asked for, rather than its step
    asked_tab: str
    cursor: str | None

    @property
    def subject(self) -> Attempt | Run:
        return self.chosen or (self.step.latest if self.step else self.run)

    @property
    def step_key(self) -> str:
        return self.step.latest.step_key if self.step else ""

    @property
    def unrecorded_attempts(self) -> int:
        """A source may keep only some."""
        return self.step.latest.number - len(self.step.attempts) if self.step else 0

    @property
    def is_span(self) -> bool:
        return self.step is not None and self.step.latest.kind == Attempt.Kind.SPAN

    @property
    def number(self) -> int:
        return self.chosen.number if self.chosen else 0

    @property
    def query(self) -> str:
        return urlencode({"step": self.step_key, **({"attempt": self.number} if self.chosen else {})})

    @cached_property
    def tabs(self) -> list[str]:
        subject = self.subject
        has_error = bool(subject.error_type or subject.error_message or (not subject.is_open and subject.error))
        offered = {
            "error": has_error,
            "output": not has_error or (not subject.is_open and subject.output),
            "metadata": subject.attributes,
            **{tab: not self.step and runs.exists() for tab, runs in self._relatives.items()},
        }
        if self.is_span:  # most have only their attributes
            offered |= {"input": self.arguments, "output": subject.output, "metadata": True}
        return [tab for tab in _TABS if offered.get(tab, True)]

    @property
    def tab(self) -> str:
        """A tab that has gone, as Error does when a retry succeeds, gives way to the usual one."""
        if self.asked_tab in self.tabs:
            return self.asked_tab
        is_early = self.subject.is_open and "error" not in self.tabs and "input" in self.tabs
        return "input" if is_early else self.tabs[0]

    @property
    def version(self) -> int:
        """Changes with what is shown, so that a live update leaves the reader's unfolding and scrolling alone."""
        attempts = [(one.status, one.child_run_id) for one in self.step.attempts] if self.step else []
        related = [(run.id, run.status) for run in self.related.items] if self.related else []
        state = self.subject.pk, self.subject.status, self.subject.attributes, self.tabs, attempts, related
        return zlib.crc32(repr(state).encode())

    @cached_property
    def text(self) -> str | None:
        """The JSON under the tab."""
        match self.tab:
            case "input":
                return self.arguments or event_payloads(self.run)
            case "metadata":
                return payloads.encode(self.subject.attributes)
            case "error":
                return self.subject.error
            case "output":
                return self.subject.output
        return None

    @property
    def arguments(self) -> str | None:
        return self.subject.input if isinstance(self.subject, Attempt) else None

    @cached_property
    def earlier(self) -> EarlierOutputs | None:
        began_at = self.step and self.step.began_at
        return earlier_outputs(self.run, self.step_key, began_at) if began_at else None

    @property
    def errors(self) -> list[Error]:
        subject = self.subject
        return (
            read_chain(subject.error)
            if subject.error
            else [Error(subject.error_type or "", subject.error_message or "")]
        )

    @cached_property
    def wait(self) -> Wait | None:
        return load_waits(self.run, [self.step_key]).get(self.step_key) if self.step else None

    @property
    def parent(self) -> Attempt | None:
        key = self.step and self.step.latest.parent_key
        return (
            self.run.attempts.without_payloads().filter(step_key=key).first() if key and key != self.step_key else None
        )

    @property
    def service(self) -> object:
        """Of a span."""
        resource = (self.subject.attributes or {}).get("otel.resource") if self.is_span else None
        return resource.get("service.name") if isinstance(resource, dict) else None

    @property
    def is_child_stored(self) -> bool:
        """A step may name a run that has yet to arrive."""
        return isinstance(self.subject, Attempt) and Run.objects.filter(id=self.subject.child_run_id).exists()

    @cached_property
    def related(self) -> Page | None:
        runs = self._relatives.get(self.tab)
        return None if runs is None else keyset_page(runs.for_table(), "queued_at", self.cursor)

    @property
    def _relatives(self) -> dict[str, RunQuerySet]:
        return {"children": Run.objects.filter(parent=self.run), "replays": Run.objects.filter(replay_of=self.run)}


def select_pane(run: Run, query: QueryDict) -> Pane:
    """With no `step`, the one to blame; with an empty one, the run itself."""
    key, number, tab = query.get("step"), query.get("attempt"), query.get("tab", "")
    key = key_to_blame(run) if key is None else key
    attempts = list(run.attempts.without_payloads().filter(step_key=key).order_by("number")) if key else []
    chosen = next((attempt for attempt in attempts if str(attempt.number) == number), None)
    if key and not attempts:
        raise BadSelection(f'This run has no step with the id "{key[:200]}".')
    if number and not attempts:
        raise BadSelection("An attempt belongs to a step, and the address names no step.")
    if number and not chosen:
        last = attempts[-1]
        raise BadSelection(f'{last.name[:200]} has no attempt "{number[:20]}". Its latest is attempt {last.number}.')
    if tab and tab not in _TABS:
        raise BadSelection(f'Unknown tab "{tab[:50]}". Choose from {", ".join(_TABS)}.')
    pane = Pane(run, Step(attempts) if attempts else None, chosen, tab, query.get("cursor"))
    try:
        _ = pane.cursor and pane.related
    except InvalidFilter as error:
        raise BadSelection(str(error)) from None
    return pane
