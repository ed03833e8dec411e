"""REST v1: bulk cancellation."""

from datetime import datetime, timedelta
from typing import Annotated

import msgspec
from django.core.exceptions import BadRequest
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import Http404, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from access.rules import ScopedRequest, requires_signing_key
from db.fields import new_id
from engine.actions.cancellations import apply_rule
from engine.expressions import ExpressionError, compile_expression
from engine.models import Cancellation
from engine.rest.apps import synced_functions
from engine.rest.shapes import cancellation_shape, in_utc, read_json, respond
from events import payloads

_Instant = Annotated[datetime, msgspec.Meta(tz=True)]
_CLOCK_SKEW = timedelta(seconds=5)


class _Rule(msgspec.Struct):
    app_id: str
    function_id: str
    started_before: _Instant
    started_after: _Instant | None = None
    condition: str | None = msgspec.field(default=None, name="if")


@requires_signing_key
@require_http_methods(["GET", "POST"])
def cancellations(request: ScopedRequest) -> HttpResponse:
    if request.method == "GET":
        return respond([cancellation_shape(rule) for rule in _rules(request).order_by("id")])
    sent = read_json(request, _Rule)
    app, named, condition = map(payloads.storable, (sent.app_id, sent.function_id, sent.condition or ""))
    if sent.started_before > timezone.now() + _CLOCK_SKEW:
        raise BadRequest("started_before must not be in the future.")
    if sent.started_after and sent.started_after > sent.started_before:
        raise BadRequest("started_after must be before started_before.")
    try:
        compile_expression(condition or "true")
    except ExpressionError as error:
        raise BadRequest(f"The expression in `if` is invalid: {error}") from None
    functions = synced_functions(request).filter(Q(slug=named) | Q(key=named), app__name=app)
    if (function := min(functions, key=lambda function: function.slug != named, default=None)) is None:
        raise Http404(f"The app {app} has no function {named}.")
    times = {name: in_utc(name, getattr(sent, name)) for name in ("started_after", "started_before")}
    rule = Cancellation(id=new_id(), function=function, condition=condition or None, **times)
    apply_rule(rule)
    return respond(cancellation_shape(rule))


@requires_signing_key
@require_http_methods(["DELETE"])
def one_cancellation(request: ScopedRequest, rule_id: str) -> HttpResponse:
    with transaction.atomic():
        if not _rules(request).filter(id=rule_id).delete()[0]:
            raise Http404(f"There is no cancellation with the id {rule_id}.")
        request.actor().record("delete", f"Delete the cancellation rule {rule_id}")
    return respond({"ok": True})


def _rules(request: ScopedRequest) -> QuerySet[Cancellation]:
    return Cancellation.objects.filter(function__app__environment=request.environment).select_related("function__app")
