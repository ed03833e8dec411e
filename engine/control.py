"""The engine's side of the control port."""

from collections.abc import Sequence

from django.db.models import Q
from django.db.models.functions import Now

from access.models import Environment
from db.fields import new_id
from engine.catalog import EngineFunction
from engine.flow.keys import BadKey, singleton_name
from engine.invocations import invocation
from engine.lifecycle import Ending, NewRun, RunRow, end_runs, start_runs
from engine.models import Job, Lane
from engine.names import NameClaim, take_names
from engine.protocol.registration import read_function
from engine.protocol.wording import settings_in_words
from engine.sql import sql
from events.actions import send_events
from events.parsing import read_payload
from events.store import load_events
from runs.control import Control, Refused
from runs.models import Function, Run, Source, Status


class EngineControl(Control):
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

    def in_backlog(self) -> Q:
        due = Q(state__in=("fresh", "ready")) | Q(state="timed", rank__lte=Now()) | Q(lane__isnull=False)
        return Q(id__in=Job.objects.filter(due).values("run"))

    def describe(self, function: Function) -> list[tuple[str, str]]:
        return list(settings_in_words(read_function(function.config)))

    def why_held(self, run: Run) -> str | None:
        lanes = Lane.objects.filter(id__in=Job.objects.filter(run=run, lane__isnull=False).values("lane"))
        if (lane := lanes.first()) is None:
            return None
        if lane.gate == lane.throttle:
            return "It waits its turn under the function's throttle."
        return "It waits for a free slot under the function's concurrency limit."

    def replay(self, runs: Sequence[Run]) -> dict[str, str | Refused]:
        """A replay passes by the controls that would drop it, but waits its turn and respects a singleton."""
        now = sql.run("read_clock")[0][0]
        stored = Function.objects.filter(id__in={run.function_id for run in runs}).select_related("app")
        functions = {function.id: EngineFunction.of(function) for function in stored}
        events = load_events({run.event_ids[0] for run in runs})
        replays, claims = {}, []
        for run in runs:
            function, event = functions[run.function_id], events[run.event_ids[0]]
            row = RunRow(new_id(), run.environment_id, function.id, event.id, now, more_event_ids=run.more_event_ids)
            row.replay_of_id, row.original_id = run.id, run.original_id or run.id
            replay = replays[run.id] = NewRun.of(row, function, event)
            try:
                if name := singleton_name(function.id, function.flow, event):
                    claims.append(NameClaim(name, row.id))
            except BadKey as bad_key:
                replay.error = bad_key.error
        refused = {claim.run_id for claim in take_names(claims)}
        start_runs([replay for replay in replays.values() if replay.row.id not in refused])
        busy = Refused("Another run with the same singleton key is open. Cancel it or let it end first.")
        return {run_id: busy if replay.row.id in refused else replay.row.id for run_id, replay in replays.items()}

    def cancel(self, runs: Sequence[Run], reason: str) -> None:
        end_runs([Ending(run.id, Status.CANCELLED, cancel_reason=reason) for run in runs])

    def invoke(self, function: Function, payload: str, origin: str) -> str:
        event = invocation(function.app.environment_id, function.id, function.slug, read_payload(payload), origin)
        return send_events([event])[0]
