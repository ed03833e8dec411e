"""REST v1: signals."""

import msgspec
from django.core.exceptions import BadRequest
from django.db import transaction
from django.db.models.functions import Now
from django.http import Http404, HttpResponse
from django.views.decorators.http import require_POST
from msgspec import Raw

from access.rules import ScopedRequest, requires_signing_key
from engine.lifecycle import WaitEnding, end_waits
from engine.limits import MAX_OUTPUT_BYTES
from engine.models import Name, Wait
from engine.names import signal_name
from engine.rest.shapes import read_json, respond
from engine.sql import sql
from events import payloads


class _Signal(msgspec.Struct):
    signal: str
    data: Raw = payloads.NULL


@requires_signing_key
@require_POST
def send_signal(request: ScopedRequest) -> HttpResponse:
    sent = read_json(request, _Signal)
    if len(sent.data) > MAX_OUTPUT_BYTES:
        raise BadRequest(f"A signal's data may be {MAX_OUTPUT_BYTES // 2**20} MiB at most.")
    signal = payloads.storable(sent.signal)
    waiter = Name.objects.filter(digest=signal_name(request.environment.id, signal)).values_list("run", "step_key")
    while found := waiter.first():
        with transaction.atomic():
            sql.run("lock_runs", ids=[found[0]])
            if waiter.first() != found:
                continue  # it was resumed, cancelled or replaced meanwhile
            if not Wait.objects.filter(pk=found, expires_at__gte=Now()).exists():
                break
            end_waits([WaitEnding(*found, content=payloads.encode({"signal": signal, "data": sent.data}))])
            return respond({"run_id": found[0]})
    raise Http404("No run waits for this signal.")
