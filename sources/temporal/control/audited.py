"""Temporal's own actions on one run, recorded in the audit log. Each raises `Refused` if it cannot be done."""

from access.audit import Actor
from db.fields import new_id
from events import payloads
from events.store import EventRefused
from runs.actions.audited import record, run_action
from runs.control import Refused
from runs.lookups import one_run
from sources.temporal.control.standing import why_not_on

_LONGEST_NAME = 1_000  # Temporal's own limit


@run_action("terminate")
def terminate_run(actor: Actor, run_id: str) -> None:
    from sources.temporal.control.ending import terminate_workflow

    _check(actor, run_id, "terminate")
    terminate_workflow(run_id, actor.reason or f"Asked for in Stepwell by {actor.name}.")
    record(actor, "terminate", "", run_id, run_id)


@run_action("signal")
def signal_run(actor: Actor, run_id: str, name: str, arguments: str, request_id: str | None = None) -> None:
    """`arguments` is a JSON list. Sending twice with the same `request_id` delivers one signal."""
    from sources.temporal.control.messages import send_signal

    _check(actor, run_id, "signal")
    send_signal(run_id, name := _checked_name(name, "signal"), arguments, request_id or new_id())
    record(actor, "signal", f" with {name}", run_id, run_id)


def query_run(actor: Actor, run_id: str, name: str, arguments: str) -> str:
    """The answer as JSON."""
    from sources.temporal.control.messages import ask_query

    _check(actor, run_id, "query")
    answer = ask_query(run_id, name := _checked_name(name, "query"), arguments)
    record(actor, "query", f" for {name}", run_id, run_id)
    return answer


def _check(actor: Actor, run_id: str, action: str) -> None:
    if reason := why_not_on(one_run(actor.environment, run_id).for_table().get(), action):
        raise Refused(reason)


def _checked_name(name: str, kind: str) -> str:
    if not name or len(name) > _LONGEST_NAME:
        raise EventRefused(f"Give the name of the {kind}, in at most {_LONGEST_NAME:,} characters.")
    return payloads.storable(name)
