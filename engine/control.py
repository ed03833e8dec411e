"""The engine's side of the control port."""

from collections.abc import Sequence

import msgspec
from django.db.models import Count
from django.db.models.functions import Now

from access.models import Environment
from db.fields import new_id
from engine.catalog import EngineFunction
from engine.lifecycle import Ending, NewRun, end_runs, start_runs
from engine.models import Job
from engine.sql import sql
from events import payloads
from events.actions import send_events
from events.parsing import read_payload
from events.store import NewEvent
from runs.control import Control
from runs.models import Function, Run, Source, Status


class EngineControl(Control):
    def __init__(self) -> None:
        super().__init__(Source.ENGINE)

    def why_not(self, action: str, function: Function) -> str | None:
        if function.archived_at and action != "cancel":
            return f"The app {function.app.name} no longer has the function {function.key}."
        return None

    def backlog(self, environment: Environment) -> dict[int, int]:
        due = Job.objects.filter(state="ready", due_at__lte=Now(), run__environment=environment)
        return dict(due.values_list("run__function").annotate(Count("run")))

    def replay(self, runs: Sequence[Run]) -> dict[str, str]:
        now = sql.run("read_clock")[0][0]
        replays = {
            run.id: NewRun(
                new_id(),
                run.environment_id,
                run.function_id,
                run.event_id,
                queued_at=now,
                replay_of_id=run.id,
                original_id=run.original_id or run.id,
            )
            for run in runs
        }
        functions = Function.objects.filter(id__in={run.function_id for run in runs}).select_related("app")
        start_runs(list(replays.values()), {function.id: EngineFunction.of(function) for function in functions})
        return {run_id: replay.id for run_id, replay in replays.items()}

    def cancel(self, runs: Sequence[Run], reason: str) -> None:
        end_runs([Ending(run.id, Status.CANCELLED, cancel_reason=reason) for run in runs])

    def invoke(self, function: Function, payload: str, origin: str) -> str:
        fields = msgspec.json.decode(read_payload(payload), type=dict[str, msgspec.Raw])
        event = NewEvent(
            new_id(),
            function.app.environment_id,
            "inngest/function.invoked",
            origin,
            payloads.encode({**fields, "_inngest": {"fn_id": function.slug}}),
            only_function_id=function.id,
        )
        return send_events([event])[0]
