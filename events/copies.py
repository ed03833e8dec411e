"""A stored event as something to send again. It has no `id`, which would make it a duplicate, and no `ts`."""

import shlex

from django.conf import settings

from events import payloads
from events.models import Event
from events.parsing import check_name
from events.store import EventRefused

# Linux refuses a single argument of 128 KiB.
_LONGEST_ARGUMENT = 100_000
_USUAL_LOCAL_URL = "http://127.0.0.1:8288"


def why_not_sendable(event: Event) -> str | None:
    try:
        check_name(event.name)
    except EventRefused as refusal:
        return str(refusal)
    return None


def as_json(event: Event) -> str:
    """Built from text, so that nothing in the payload is rewritten."""
    rest = f",{event.extras[1:]}" if event.extras else "}"
    return f'{{"name":{payloads.encode(event.name)},"data":{event.payload}{rest}'


def needs_file(event: Event) -> bool:
    return len(as_json(event).encode()) > _LONGEST_ARGUMENT


def file_name(event: Event) -> str:
    return f"event-{event.id}.json"


def as_curl(event: Event) -> str:
    """For a POSIX shell and a local Stepwell, which in `dev` is this one."""
    url = f"{settings.BASE_URL if settings.DEV_MODE else _USUAL_LOCAL_URL}/api/events"
    body = f"@{file_name(event)}" if needs_file(event) else as_json(event)
    return shlex.join(["curl", url, "-H", "Content-Type: application/json", "--data-binary", body])
