"""Which results a rerun keeps: every one that was saved and cannot depend on the step from which it starts."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db.models import F
from django.db.models.functions import Coalesce, Left

from db.arrays import AnyOf, text_array
from runs.control import Refused, Rerun, Target
from runs.models import Attempt, Status


class StepState(NamedTuple):
    """A step's latest attempt, without its payloads."""

    step_key: str
    name: str
    kind: str
    status: str
    position: int | None  # None if nothing was saved
    follows: int  # it may depend on the results whose positions come before this
    error_message: str | None


def load_step_states(run_ids: Collection[str]) -> dict[str, list[StepState]]:
    """For each run, its saved steps in order of completion and then the rest."""
    steps = Attempt.objects.filter(AnyOf(F("run"), text_array(run_ids)), latest=True)
    steps = steps.order_by("position", "ended_at")
    steps = steps.exclude(kind=Attempt.Kind.SPAN)  # a span only tells what went on inside a step
    columns = "step_key", Left("name", 300), "kind", "status", "position", Coalesce("follows", "position", 0)
    states = defaultdict(list)
    for run_id, *step in steps.values_list("run", *columns, "error_message"):
        states[run_id].append(StepState(*step))
    return states


def steps_to_keep(steps: Sequence[StepState], start: StepState | None) -> list[StepState]:
    """With no step to start from, as for a cancelled run, the rerun goes on from wherever the run had got to."""
    independent = [step for step in steps if start is None or not _may_depend(step, start)]
    # An error was caught if the run went on to something else knowing of it. Any other is tried again.
    caught_before = max((step.follows for step in independent), default=0)
    return [
        step
        for step in independent
        if step is not start
        and step.position is not None
        and (step.status == Status.COMPLETED or step.position < caught_before)
    ]


def rerun_from(run: Target, steps: Sequence[StepState], start: StepState | None) -> Rerun:
    return Rerun(run, start.step_key if start else None, [step.step_key for step in steps_to_keep(steps, start)])


def find_step(steps: Sequence[StepState], wanted: str) -> StepState:
    """By its key, or else by its name."""
    found = [step for step in steps if step.step_key == wanted] or [step for step in steps if step.name == wanted]
    if not found:
        raise Refused(f'This run has no step with the id or the name "{wanted[:200]}".')
    if len(found) > 1:
        raise Refused(f'This run has {len(found):,} steps named "{wanted[:200]}". Give the id of one.')
    return found[0]


def failed_step(steps: Sequence[StepState], failed_step_key: str | None) -> StepState | None:
    """The step to blame. Code that catches the last step's error only to raise it in other words does not hide it."""
    blamed = next((step for step in steps if step.step_key == failed_step_key), None)
    if blamed is None or blamed.kind != Attempt.Kind.FUNCTION:
        return blamed
    reached = max((step.follows for step in steps if step.kind != Attempt.Kind.FUNCTION), default=0)
    unanswered = (step for step in steps if step.position is not None and step.position >= reached)
    message = blamed.error_message or ""
    return next((step for step in unanswered if step.error_message and step.error_message in message), None)


def _may_depend(step: StepState, start: StepState) -> bool:
    if step is start:
        return False
    if start.kind == Attempt.Kind.FUNCTION:
        return step.follows >= start.follows
    return start.position is not None and step.follows > start.position
