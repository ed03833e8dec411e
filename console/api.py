"""The JSON API: every app's routes, with one shape for errors."""

from functools import partial
from typing import Any

import msgspec
from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser
from ninja.renderers import BaseRenderer

from access.api import VIEWER
from console.retention import api as retention
from console.web import audit_log
from engine.syncing import api as syncs
from engine.why import api as why
from events.payloads import InvalidJSON, decode, to_text, without_lone_surrogates
from events.store import EventRefused
from events.webhooks import api as webhooks
from insights.alerts import api as alerts
from insights.diagnoses import api as diagnoses
from insights.queries import api as queries
from runs.api import actions, events, routes
from runs.bulk import api as bulk
from runs.control import Refused
from runs.errors import api as errors
from sources.native import api as native
from sources.temporal import api as temporal
from ui.filters import InvalidFilter
from ui.responses import json_error


class _ExactRenderer(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return msgspec.json.encode(data)


class _Parser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        """Half an emoji, which no text column can hold, becomes U+FFFD."""
        return decode(without_lone_surrogates(to_text(request.body)), object)


api = NinjaAPI(
    title="Stepwell", urls_namespace="api", auth=VIEWER, parser=_Parser(), renderer=_ExactRenderer(), docs_url=None
)
api.add_router("", errors.router)  # first, or `runs/ledger` would be taken for a run's id
api.add_router("", routes.router)
api.add_router("", actions.router)
api.add_router("", events.router)
api.add_router("", webhooks.router)
api.add_router("", syncs.router)
api.add_router("", bulk.router)
api.add_router("", audit_log.router)
api.add_router("", queries.router)
api.add_router("", native.router)
api.add_router("", temporal.router)
api.add_router("", why.router)
api.add_router("", diagnoses.router)
api.add_router("", alerts.router)
api.add_router("", retention.router)


def _refuse(status: int, request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error.__cause__, InvalidJSON):  # of which Ninja says only that it cannot parse the body
        return _not_json(request, error.__cause__)
    return json_error(getattr(error, "status", None) or getattr(error, "status_code", status), str(error))


for _error, _status in {InvalidFilter: 400, EventRefused: 400, HttpError: 400, Http404: 404, Refused: 409}.items():
    api.add_exception_handler(_error, partial(_refuse, _status))


@api.exception_handler(InvalidJSON)
def _not_json(request: HttpRequest, error: InvalidJSON) -> HttpResponse:
    return json_error(400, f"The body is {error}.")


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    return json_error(400, " ".join(f"{problem['loc'][-1]}: {problem['msg']}." for problem in error.errors))
