"""Temporal's side of the control port."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django import forms
from django.db.models import QuerySet

from access.models import Environment
from runs.control import Action, Control, Fact, Refused, Replay, Rerun, Tab, Target, Wording
from runs.models import Function, Run, Source
from runs.why.diagnosis import Diagnosis
from sources.temporal.control import queues, standing
from sources.temporal.pages.history import load_history_tab
from sources.temporal.sync.hurrying import hurry

_LONGEST_NAME = 1_000
_ACTIONS = {"query": "message-circle-question-mark", "signal": "send", "terminate": "octagon-x"}
_HISTORY = Tab("history", "Event history", "temporal/_history.html", load_history_tab)


class _StartForm(forms.Form):
    workflow_id = forms.CharField(
        required=False, max_length=_LONGEST_NAME, help_text="Optional. Without one, a unique id is made up."
    )
    task_queue = forms.CharField(
        required=False, max_length=_LONGEST_NAME, help_text="Its workers must know this workflow type."
    )


class TemporalControl(Control):
    wording = Wording(
        cancel="Temporal asks the workflow to cancel. It stays open until a worker runs its code, "
        "which may clean up first, or carry on. Terminate ends a run without asking.",
        rerun="Temporal resets the workflow: a new run goes on from there, on your current code, and is sent later "
        "signals and updates again. If this run is open, it is terminated.",
        edit="It has the same workflow id, task queue, timeouts and retry policy.",
        replace="Terminate the original",
        invoke="Temporal starts it as a workflow.",
        payload='A JSON object, which is the workflow\'s argument. For any other arguments, write {"args": […]}.',
    )
    cancels_by_request = reruns_open_runs = True
    most_at_once = 40

    def __init__(self) -> None:
        super().__init__(Source.TEMPORAL)

    def why_not(self, action: str, function: Function) -> str | None:
        return standing.why_not_for(function, action)

    def backlog(self, environment: Environment) -> dict[int, int]:
        return queues.backlog_by_function(environment)

    def in_backlog(self, environment: Environment) -> QuerySet[Any, Any]:
        return queues.backlogged(environment).values("id")

    def describe(self, function: Function) -> list[tuple[str, str]]:
        return [("Task queue", queue)] if (queue := queues.usual_queue(function)) else []

    def cautions(self, function: Function) -> list[str]:
        return queues.cautions_for(function)

    def why_held(self, run: Run, evident: list[Diagnosis]) -> list[Diagnosis]:
        execution = standing.execution_of(run)
        return (standing.why_held(run, execution) if execution else []) or evident

    def needing_attention(self, environment: Environment) -> list[Diagnosis]:
        return queues.unserved_queues(environment)

    def trigger_words(self, event_name: str, external_id: str | None) -> str:
        """The workflow id, since the event's name only repeats the function's."""
        return external_id or event_name

    def idle_words(self, run: Run) -> str:
        return "Paused in Temporal" if run.external_status == "Paused" else "For a signal or an update"

    def heed_viewing(self, run: Run) -> None:
        hurry(run.id)

    def facts(self, run: Run) -> list[Fact]:
        execution = standing.execution_of(run)
        return standing.facts_of(run, execution) if execution else super().facts(run)

    def actions(self, run: Run) -> list[Action]:
        offered = _ACTIONS if run.is_open else ["query"]
        why_not = self.why_not("query, signal or terminate", run.function)
        return [Action(name.capitalize(), _ACTIONS[name], f"temporal-{name}", why_not) for name in offered]

    def tabs(self, run: Run) -> list[Tab]:
        return [_HISTORY] if standing.execution_of(run) else []

    def invoke_settings(self, function: Function, data: Mapping[str, str] | None) -> forms.Form:
        return _StartForm(data, initial={"task_queue": queues.usual_queue(function)})

    def kept_by_rerun(self, run: Run, start_key: str | None) -> Collection[str]:
        from sources.temporal.control.resetting import kept_steps

        return kept_steps(run.id, start_key)

    def replay(self, replays: Sequence[Replay]) -> dict[str, str | Refused]:
        from sources.temporal.control.starting import replay_workflows

        return replay_workflows([replay.run for replay in replays])

    def rerun(self, reruns: Sequence[Rerun]) -> dict[str, str | Refused]:
        from sources.temporal.control.resetting import reset_workflows

        return reset_workflows(reruns)

    def cancel(self, runs: Sequence[Target], reason: str) -> Mapping[str, Refused]:
        from sources.temporal.control.ending import cancel_workflows

        return cancel_workflows(runs, reason)

    def edit(self, run: Target, payload: str) -> str:
        from sources.temporal.control.starting import edit_workflow

        return edit_workflow(run, payload, ends_original=False)

    def replace(self, run: Target, payload: str, reason: str) -> str:
        from sources.temporal.control.starting import edit_workflow

        return edit_workflow(run, payload, ends_original=True)

    def invoke(self, function: Function, payload: str, origin: str, request_id: str, settings: dict[str, Any]) -> str:
        from sources.temporal.control.starting import start_workflow

        task_queue = settings["task_queue"] or queues.usual_queue(function)
        run_id = start_workflow(function, payload, request_id, settings["workflow_id"], task_queue)
        return str(Run.objects.values_list("event", flat=True).get(id=run_id))
