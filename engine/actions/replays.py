"""Starts runs again. A replay passes by the controls that would drop it, but for a singleton, and waits its turn."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from db.fields import new_ids
from db.statements import as_json
from engine.catalog import EngineFunction
from engine.flow.keys import BadKey, singleton_name
from engine.lifecycle import NewRun, RunRow, start_runs
from engine.names import NameClaim, take_names
from engine.sql import sql
from events.store import StoredEvent, load_events
from runs.control import Refused, Replay
from runs.models import Function

_EVENTS_AT_ONCE = 200  # each may be megabytes
_BUSY = "Another run with the same singleton key is open. Cancel it or let it end first."
EVENT_GONE = "This run's event is no longer stored."


def start_replays(replays: Sequence[Replay]) -> dict[str, str | Refused]:
    """For each run, its replay's id or why there is none. The caller has locked the runs."""
    now = sql.run("read_clock")[0][0]
    stored = Function.objects.filter(id__in={replay.run.function_id for replay in replays}).select_related("app")
    functions = {function.id: EngineFunction.of(function) for function in stored}
    keyed = {function.id for function in functions.values() if function.has_keys}
    events = _events_in_turn([run.event_id if run.function_id in keyed else None for run, _, _ in replays])
    event_ids = [run.event_id for run, _, _ in replays if run.event_id]
    gone = {event_id for (event_id,) in sql.run("find_gone_events", ids=event_ids)}
    results: dict[str, str | Refused] = {}
    runs, claims, ids = {}, [], new_ids()
    for place, ((run, _, is_edited), event) in enumerate(zip(replays, events, strict=True)):
        if not run.event_id or run.event_id in gone:
            results[run.id] = Refused(EVENT_GONE)
            continue
        function = functions[run.function_id]
        # A microsecond apart and all in the past, so that they start in the order of the runs that they repeat.
        queued_at = now - timedelta(microseconds=len(replays) - 1 - place)
        row = RunRow(next(ids), function.environment_id, function.id, run.event_id, queued_at, is_edited=is_edited)
        row.more_event_ids, row.replay_of_id, row.original_id = run.more_event_ids, run.id, run.chain_id
        results[run.id], runs[run.id] = row.id, NewRun.of(row, function, event)
        try:
            if event and (name := singleton_name(function.id, function.flow, event)):
                claims.append(NameClaim(name, row.id))
        except BadKey as bad_key:
            runs[run.id].error = bad_key.error
    refused = {claim.run_id for claim in take_names(claims)}
    for run_id in [run_id for run_id, run in runs.items() if run.row.id in refused]:
        results[run_id] = Refused(_BUSY)
        del runs[run_id]
    start_runs(list(runs.values()))
    if kept := [
        (runs[run.id].row.id, run.id, step_key, position)
        for run, step_keys, _ in replays
        if run.id in runs
        for position, step_key in enumerate(step_keys)
    ]:
        sql.run("keep_steps", steps=as_json(kept))
    return results


def _events_in_turn(ids: Sequence[str | None]) -> Iterator[StoredEvent | None]:
    for start in range(0, len(ids), _EVENTS_AT_ONCE):
        some = ids[start : start + _EVENTS_AT_ONCE]
        events = load_events(set(filter(None, some)))
        yield from (events.get(event_id or "") for event_id in some)
