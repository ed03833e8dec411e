"""The engine's side of the control port."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from access.models import Environment
from engine.actions.corrections import start_corrected
from engine.actions.replays import start_replays
from engine.invocations import invocation
from engine.lifecycle import Ending, end_runs
from engine.models import Job
from engine.protocol.registration import read_function
from engine.protocol.wording import settings_in_words
from engine.sql import sql
from engine.why.held import stuck_runs, why_held
from engine.why.waiting import missed_events
from events.actions import send_events
from events.models import Event
from events.parsing import read_payload
from runs.control import Control, Fact, Refused, Replay, Target, Wording
from runs.models import Function, Run, Source, Status
from runs.why.diagnosis import Diagnosis


class EngineControl(Control):
    wording = Wording(
        cancel="No further step will start, nothing is retried, and onFailure does not run. "
        "A step that is executing is not interrupted, but its result is ignored.",
        rerun="A new run starts on your current code.",
        edit="It goes in an event of the same name. No other function, wait or cancel rule sees that event.",
        invoke="It starts whatever its triggers say. No other function starts.",
        payload="A JSON object. Functions receive it as event.data.",
    )

    def __init__(self) -> None:
        super().__init__(Source.ENGINE)

    def why_not(self, action: str, function: Function) -> str | None:
        if function.archived_at and action != "cancel":
            return f"The app {function.app.name} no longer has the function {function.key}."
        if not function.app.is_served and action != "cancel":
            return f"The app {function.app.name} is only sample data here. Its functions run in Stepwell's demo."
        return None

    def backlog(self, environment: Environment) -> dict[int, int]:
        return dict(sql.run("count_backlog", environment=environment.id))

    def in_backlog(self, environment: Environment) -> QuerySet[Any, Any]:
        due = Q(state__in=("fresh", "ready")) | Q(state="timed", rank__lte=Now()) | Q(lane__isnull=False)
        return Job.objects.filter(due).values("run")

    def describe(self, function: Function) -> list[tuple[str, str]]:
        return list(settings_in_words(read_function(function.config)))

    def facts(self, run: Run) -> list[Fact]:
        return []

    def why_held(self, run: Run, evident: list[Diagnosis]) -> list[Diagnosis]:
        return why_held(run, evident)

    def needing_attention(self, environment: Environment) -> list[Diagnosis]:
        return [*stuck_runs(environment), *missed_events(environment)]

    def count_held(self, function: Function, most: int) -> int:
        return Job.objects.filter(function=function, state="held")[:most].count()

    def replay(self, replays: Sequence[Replay]) -> dict[str, str | Refused]:
        return start_replays(replays)

    def heed_pause(self, function: Function) -> None:
        sql.run("announce_catalog", app=function.app_id)

    def cancel(self, runs: Sequence[Target], reason: str) -> None:
        end_runs([Ending(run.id, Status.CANCELLED, cancel_reason=reason) for run in runs])

    def edit(self, run: Target, payload: str) -> str:
        return start_corrected(run, payload)

    def invoke(self, function: Function, payload: str, origin: str, request_id: str, settings: dict[str, Any]) -> str:
        if Event.objects.filter(id=request_id).exists():
            return request_id
        environment_id, data = function.app.environment_id, read_payload(payload)
        send_events([invocation(environment_id, function.id, function.slug, data, origin, event_id=request_id)])
        return request_id
