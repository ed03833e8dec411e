"""REST v1: events."""

from django import forms
from django.core.exceptions import BadRequest
from django.db.models import Q
from django.http import HttpResponse
from django.views.decorators.http import require_GET

from access.rules import ScopedRequest, requires_signing_key
from engine.rest.runs import engine_runs
from engine.rest.shapes import event_shape, in_utc, respond, run_shape, skipped_shape
from runs.events.effects import started_by
from runs.lookups import get_event
from runs.models import Outcome

_DEFAULT_LIMIT, _MOST = 20, 51


class _Query(forms.Form):
    name = forms.CharField(required=False)
    limit = forms.IntegerField(required=False, min_value=0)
    cursor = forms.CharField(required=False)
    received_after = forms.DateTimeField(required=False)
    received_before = forms.DateTimeField(required=False)


@requires_signing_key
@require_GET
def event_list(request: ScopedRequest) -> HttpResponse:
    query = _Query(request.GET)
    if not query.is_valid():
        raise BadRequest(" ".join(f"{name}: {problems[0]}" for name, problems in query.errors.items()))
    asked = query.cleaned_data
    asked |= {name: in_utc(name, asked[name]) for name in ("received_after", "received_before")}
    lookups = {"name": "name", "received_at__gte": "received_after", "received_at__lte": "received_before"}
    events = request.environment.events.filter(**{lookup: asked[key] for lookup, key in lookups.items() if asked[key]})
    if asked["cursor"]:
        last = get_event(request.environment, asked["cursor"])
        before = Q(received_at__lt=last.received_at) | Q(id__lt=last.id)
        events = events.filter(before, received_at__lte=last.received_at)
    page = events.defer("data").order_by("-received_at", "-id")[: min(asked["limit"] or _DEFAULT_LIMIT, _MOST)]
    return respond([event_shape(event) for event in page])


@requires_signing_key
@require_GET
def one_event(request: ScopedRequest, event_id: str) -> HttpResponse:
    return respond(event_shape(get_event(request.environment, event_id)))


@requires_signing_key
@require_GET
def event_runs(request: ScopedRequest, event_id: str) -> HttpResponse:
    event = get_event(request.environment, event_id)
    runs = engine_runs(request).filter(started_by([event.id]))
    skipped = event.outcomes.filter(kind=Outcome.Kind.SINGLETON_BUSY).select_related("function__app")
    return respond([*map(run_shape, runs.order_by("queued_at", "id")), *(skipped_shape(event, one) for one in skipped)])
