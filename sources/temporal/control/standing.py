"""How a workflow's run stands, from what has been synced. Nothing here calls Temporal."""

from django.utils import timezone

from runs.actions.many import why_ended
from runs.control import Fact
from runs.models import Attempt, Function, Run, Source, Status
from runs.why.diagnosis import Diagnosis, exactly
from sources.temporal.control.queues import why_unserved
from sources.temporal.models import Execution, Namespace

Origin = Execution.Origin

_LATER = {
    Origin.CONTINUED.value: "Continued as",
    Origin.SCHEDULED.value: "Next scheduled",
    Origin.RETRY.value: "Retried as",
    Origin.RESET.value: "Reset as",
}


def why_not_for(function: Function, action: str) -> str | None:
    if action == "pause":
        return "Stepwell cannot pause a workflow type. Stop the workers of its task queue."
    namespace = Namespace.objects.filter(app=function.app_id).first()
    if namespace is None:
        return f"Stepwell cannot {action} a workflow that came from a file."
    return f"Stepwell no longer follows the namespace {namespace}." if namespace.removed_at else None


def why_not_on(run: Run, action: str) -> str | None:
    """For "terminate", "signal" and "query", of which only the last works on a run that has ended."""
    if run.source != Source.TEMPORAL:
        return f"Stepwell can {action} only runs from Temporal."
    return why_not_for(run.function, action) or (why_ended(run.status) if action != "query" else None)


def execution_of(run: Run) -> Execution | None:
    return Execution.objects.filter(run=run).defer("history").first()


def facts_of(run: Run, execution: Execution) -> list[Fact]:
    is_asked = execution.cancel_requested and run.is_open
    facts = [
        Fact("Workflow id", execution.workflow_id, is_id=True),
        Fact("Temporal run id", execution.temporal_run_id, is_id=True),
        Fact("Temporal status", f"{run.external_status or 'Not known'}{', cancel requested' * is_asked}"),
        Fact("Task queue", execution.task_queue),
    ]
    links = {execution.get_origin_display(): execution.previous_id}
    later = Execution.objects.filter(run=execution.next_id).values_list("origin", flat=True).first()
    if later in _LATER:
        links[_LATER[later]] = execution.next_id
    again = Run.objects.filter(replay_of=run).exclude(execution__origin=Origin.REPLAY).order_by("queued_at")
    links |= {_LATER[origin]: run_id for origin, run_id in again.values_list("execution__origin", "id") if origin}
    found = Run.objects.for_table().in_bulk(filter(None, links.values()))
    return facts + [Fact(label, run=found[run_id]) for label, run_id in links.items() if run_id in found]


def why_held(run: Run, execution: Execution) -> list[Diagnosis]:
    found = why_unserved(run)
    if execution.cancel_requested:
        sentence = "Cancellation has been requested. The run stays open until its code acts on that."
        found.insert(0, Diagnosis("cancel_requested", sentence, needs_attention=False))
    return found or list(filter(None, [_why_still(run)]))


def _why_still(run: Run) -> Diagnosis | None:
    open_steps = run.attempts.filter(latest=True, status__in=(Status.RETRYING, Status.WAITING))
    if run.external_status == "Paused":
        return Diagnosis("paused", "It is paused in Temporal.", needs_attention=False)
    if run.status == Status.QUEUED and run.scheduled_at and run.scheduled_at > timezone.now():
        return Diagnosis("scheduled", f"Temporal starts it at {exactly(run.scheduled_at)}.", needs_attention=False)
    if run.status == Status.RETRYING and open_steps.filter(kind=Attempt.Kind.FUNCTION).exists():
        sentence = "Its workflow code keeps crashing. Temporal tries it again until a fixed worker gets through."
        return Diagnosis("crashing", sentence)
    if run.status == Status.WAITING and not open_steps.exists():
        sentence = "It has nothing in progress, and waits for a signal or an update."
        return Diagnosis("waiting", sentence, needs_attention=False)
    return None
