"""The control port: what a source can do to its runs. Pages and actions ask it, and never look at the source."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict

from access.models import Environment
from runs.models import Function, Run, Source
from runs.why.diagnosis import Diagnosis


class Refused(Exception):
    """An action that cannot be done, with the reason."""

    status = 409


class Unreachable(Refused):
    """The source did not answer, so asking it about more runs is no use for now."""

    status = 503


class Target(NamedTuple):
    """As much of a run as acting on it takes. Thousands load several times faster than models do."""

    id: str
    source: str
    status: str
    function_id: int
    event_id: str | None
    more_event_ids: list[str] | None
    original_id: str | None
    failed_step_key: str | None
    queued_at: datetime
    seen_at: datetime | None = None  # when whoever wants it replayed last looked

    @property
    def chain_id(self) -> str:
        return self.original_id or self.id


class Replay(NamedTuple):
    run: Target
    kept_steps: Sequence[str] = ()  # the keys of those whose results the new run starts with, in order of completion
    is_edited: bool = False


class Rerun(NamedTuple):
    run: Target
    start_key: str | None  # of the step to start from; None to go on from wherever the run had got to
    kept_steps: Sequence[str]  # as far as the saved steps show


class Wording(NamedTuple):
    """What each action does to this source's runs, for its confirmation."""

    cancel: str = ""
    rerun: str = ""
    edit: str = ""
    replace: str = "Cancel the original"
    invoke: str = ""
    payload: str = "A JSON object."


class Fact(NamedTuple):
    """A line in the head of a run's page."""

    label: str
    text: str = ""
    is_id: bool = False  # so it can be copied
    run: Run | None = None  # shown as a link, in place of the text


class Action(NamedTuple):
    """A source's own action on a run. `page` names a URL that takes the environment and the run's id."""

    label: str
    icon: str
    page: str
    why_not: str | None = None


class Tab(NamedTuple):
    """A source's own view of a run, beside its steps. `load` gives the template's context."""

    name: str
    label: str
    template: str
    load: Callable[[Run, QueryDict], dict[str, Any]]


class Control:
    """A source that only reports its runs. One that can act on them overrides these and calls `register`."""

    wording = Wording()
    cancels_by_request = False  # so a run stays open until its own code acts
    reruns_open_runs = False  # which ends them
    most_at_once: int | None = None  # of its runs in one transaction of a bulk action

    def __init__(self, source: Source) -> None:
        self.source = source

    def why_not(self, action: str, function: Function) -> str | None:
        """Why this function cannot take the action: "replay", "rerun", "edit", "cancel", "invoke" or "pause"."""
        return f"Stepwell cannot {action} work that comes from {self.source.label}."

    def backlog(self, environment: Environment) -> dict[int, int]:
        """For each function's id, its work that is due but has no slot yet."""
        return {}

    def in_backlog(self, environment: Environment) -> QuerySet[Any, Any]:
        """The ids of the runs that have such work."""
        return Run.objects.none().values("id")

    def describe(self, function: Function) -> list[tuple[str, str]]:
        """The function's settings in words, each under a label."""
        return []

    def cautions(self, function: Function) -> list[str]:
        """What keeps the function's runs from going ahead now."""
        return []

    def why_held(self, run: Run, evident: list[Diagnosis]) -> list[Diagnosis]:
        """Why this open run is not moving, the most telling first. `evident` is what the execution tables say."""
        return evident

    def needing_attention(self, environment: Environment) -> list[Diagnosis]:
        """Its runs that are stuck, those that are alike in one line. The cost must not grow with their number."""
        return []

    def count_held(self, function: Function, most: int) -> int:
        """The runs that wait for this paused function to be resumed."""
        return 0

    def trigger_words(self, event_name: str, external_id: str | None) -> str:
        """What a list shows of the event that started a run."""
        return event_name

    def idle_words(self, run: Run) -> str:
        """What a list says of a run that waits with no step open."""
        return "No step is in progress"

    def heed_viewing(self, run: Run) -> None:
        """Someone is looking at this open run, so it is worth keeping fresh."""

    def facts(self, run: Run) -> list[Fact]:
        """What the source itself says of the run."""
        facts = [Fact("Source", self.source.label), Fact("Source's id", run.external_id or "", is_id=True)]
        return [fact for fact in (*facts, Fact("Source's status", run.external_status or "")) if fact.text]

    def actions(self, run: Run) -> list[Action]:
        return []

    def tabs(self, run: Run) -> list[Tab]:
        return []

    def invoke_settings(self, function: Function, data: Mapping[str, str] | None) -> forms.Form:
        """What may be chosen beside the payload."""
        return forms.Form(data)

    def kept_by_rerun(self, run: Run, start_key: str | None) -> Collection[str] | None:
        """The keys of the steps that would not run again, from a source that decides that for itself."""
        return None

    def replay(self, replays: Sequence[Replay]) -> dict[str, str | Refused]:
        """For each run, the new run's id or why there is none. Called in a transaction that has locked them."""
        raise NotImplementedError

    def rerun(self, reruns: Sequence[Rerun]) -> dict[str, str | Refused]:
        """As `replay`."""
        return self.replay([Replay(rerun.run, rerun.kept_steps) for rerun in reruns])

    def cancel(self, runs: Sequence[Target], reason: str) -> Mapping[str, Refused] | None:
        """Returns those that it could not cancel, if any. Called in a transaction that has locked the runs."""
        raise NotImplementedError

    def heed_pause(self, function: Function) -> None:
        """Called in the transaction that has set or cleared the function's `paused_at`."""
        raise NotImplementedError

    def edit(self, run: Target, payload: str) -> str:
        """Replay the run with this JSON, and return the new run's id. Called as `replay` is."""
        raise NotImplementedError

    def replace(self, run: Target, payload: str, reason: str) -> str:
        """As `edit`, and end the run, which is open."""
        self.cancel([run], reason)  # first, since it may have the singleton key that the new run needs
        return self.edit(run, payload)

    def invoke(self, function: Function, payload: str, origin: str, request_id: str, settings: dict[str, Any]) -> str:
        """Start the function with this JSON, once for each `request_id`. Returns the id of its event."""
        raise NotImplementedError


_controls = {source.value: Control(source) for source in Source}


def register(control: Control) -> None:
    _controls[control.source] = control


def controls() -> list[Control]:
    return list(_controls.values())


def backlog_of(environment: Environment) -> dict[int, int]:
    return {key: size for control in controls() for key, size in control.backlog(environment).items()}


def control_for(source: str) -> Control:
    return _controls[source]
