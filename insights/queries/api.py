"""`POST /api/insights`."""

import msgspec
from django.http import HttpResponse
from ninja import Router

from access.rules import ScopedRequest
from events import payloads
from insights.queries.errors import Off, QueryError
from insights.queries.running import run_query
from insights.queries.writers import as_json
from runs.api.parameters import json_body
from ui.responses import json_response

router = Router()


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    sql: str


@router.post("insights", openapi_extra=json_body({"sql": "SELECT status, COUNT(*) FROM function_runs GROUP BY 1"}))
def query(request: ScopedRequest) -> HttpResponse:
    """Runs one SELECT. Returns `columns`, their `types`, `rows` as arrays, and `truncated` with a `notice`."""
    body = payloads.decode(payloads.to_text(request.body), _Body)
    try:
        result = run_query(request.environment, payloads.storable(body.sql))
    except QueryError as error:
        details = {"hint": error.hint or None, "position": error.position, "line": error.line, "column": error.column}
        extra = {"admin_sql": error.admin_sql or None} if isinstance(error, Off) else details
        return json_response({"error": str(error), "status": error.status, **extra}, error.status)
    return HttpResponse(as_json(result), content_type="application/json")
