"""An event's `meta.sessions`: the ids by which the TypeScript SDK groups runs."""

import msgspec
from msgspec import Raw

from events import payloads
from events.limits import MAX_SESSIONS
from events.store import EventRefused


def merge_sessions(meta: Raw) -> Raw | dict[str, object]:
    """Its own sessions win and a null removes one. Inherited ones fill the room that is left, in order of name."""
    fields = msgspec.json.decode(meta, type=dict[str, Raw])
    if not fields.keys() & {"sessions", "propagated_sessions"}:
        return meta
    clears_all = fields.get("sessions") == payloads.NULL
    own, inherited = (_read(fields.pop(name, payloads.NULL)) for name in ("sessions", "propagated_sessions"))
    sessions = {name: value for name, value in own.items() if value is not None}
    if len(sessions) > MAX_SESSIONS:
        raise EventRefused(f"An event may have {MAX_SESSIONS} sessions at most.")
    if not clears_all:
        others = sorted((name, value) for name, value in inherited.items() if value and name not in own)
        sessions.update(others[: MAX_SESSIONS - len(sessions)])
    return {**fields, "sessions": sessions} if sessions else {**fields}


def _read(raw: Raw) -> dict[str, str | None]:
    try:
        sent = msgspec.json.decode(raw, type=dict[str, str | int | float | None] | None)
    except msgspec.ValidationError:
        raise EventRefused("Sessions must be an object whose values are strings, numbers or null.") from None
    return {name: None if value is None else str(value) for name, value in (sent or {}).items()}
