"""The control port: what a source can do to its runs. Pages and actions ask it, and never look at the source."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Q

from access.models import Environment
from runs.models import Function, Run, Source


class Refused(Exception):
    """An action that cannot be done, with the reason."""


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

    @property
    def chain_id(self) -> str:
        return self.original_id or self.id


class Replay(NamedTuple):
    run: Target
    kept_steps: Sequence[str] = ()  # the keys of those whose results the new run starts with, in order of completion
    is_edited: bool = False


class Control:
    """A source that only reports its runs. One that can act on them overrides these and calls `register`."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def why_not(self, action: str, function: Function) -> str | None:
        """Why this function cannot take the action: "replay", "rerun", "edit", "cancel", "invoke" or "pause"."""
        return f"Stepwell cannot {action} work that comes from {self.source.label}."

    def backlog(self, environment: Environment) -> dict[int, int]:
        """For each function's id, its work that is due but has no slot yet."""
        return {}

    def in_backlog(self) -> Q:
        """What is true of the runs that have such work."""
        return Q(pk__in=[])

    def describe(self, function: Function) -> list[tuple[str, str]]:
        """The function's settings in words, each under a label."""
        return []

    def why_held(self, run: Run) -> str | None:
        """What keeps this open run's due work from going ahead, if a limit does."""
        return None

    def replay(self, replays: Sequence[Replay]) -> dict[str, str | Refused]:
        """For each run, the new run's id or why there is none. Called in a transaction that has locked them."""
        raise NotImplementedError

    def cancel(self, runs: Sequence[Target], reason: str) -> None:
        """Called in a transaction that has locked the runs."""
        raise NotImplementedError

    def heed_pause(self, function: Function) -> None:
        """Called in the transaction that has set or cleared the function's `paused_at`."""
        raise NotImplementedError

    def edit(self, run: Target, payload: str) -> str:
        """Replay the run with this JSON, and return the new run's id. Called as `replay` is."""
        raise NotImplementedError

    def invoke(self, function: Function, payload: str, origin: str, event_id: str) -> None:
        """Start the function with this JSON, by an event that has this id."""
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
