"""Saves steps that simply succeeded in one statement, where a whole round takes four trips to the database.

It decides before it locks, on the states that the calls have kept. If that proves wrong, nothing is written.
"""

import time
from collections.abc import Sequence

from db.shortcut import Shortcut
from db.statements import as_json
from engine.catalog import Catalog
from engine.dispatch.advancing import Answered, InHand, advance_runs, forget_states, gather_runs
from engine.dispatch.calls import Clock
from engine.dispatch.results import SUCCESSES
from engine.dispatch.retries import RetryPolicy
from engine.dispatch.state import Changes, RunState
from engine.protocol.replies import Operations
from engine.sql import sql
from events import payloads
from runs.usage import usage_of


async def save_plain_steps(
    answered: Sequence[Answered], catalog: Catalog, policy: RetryPolicy, shortcut: Shortcut
) -> tuple[Clock, InHand] | None:
    """The jobs that are to be called next, or None if these answers need a whole round."""
    if not (all(map(_looks_plain, answered)) and shortcut.is_open()):
        return None
    runs, now = gather_runs(answered, set(), catalog), answered[-1][0].clock.now()
    to_call = advance_runs(runs, answered, [], [], catalog, now, policy, is_stopping=False)
    if all(map(_only_adds_attempts, runs.values())):
        statement = sql.bind(
            "add_plain_steps",
            ids=list(runs),
            generations=[call.generation for call, _ in answered],
            revision=catalog.revision,
            attempts=as_json(attempt for run in runs.values() for attempt in run.take_changes().attempts.values()),
        )
        if saved := await shortcut.attempt(statement):
            return Clock(saved[0][0], time.monotonic()), to_call
    forget_states(answered)
    return None


def _looks_plain(answered: Answered) -> bool:
    """Rules out whatever the answer already shows to need more, since a wrong guess costs the kept state."""
    call, answer = answered
    if not call.state or not isinstance(reply := answer.reply, Operations) or reply.ending:
        return False
    return all(
        step.op in SUCCESSES
        and step.id not in call.state.steps
        and step.metadata == payloads.NULL
        and not usage_of(payloads.exact(step.data)).has_tokens
        for step in reply.items
    )


def _only_adds_attempts(run: RunState) -> bool:
    return run.changes == Changes(attempts=run.changes.attempts) and run.current_status() == run.status
