"""The JSON API's calls that take and give runs in Stepwell's own JSON."""

from collections.abc import Iterator
from io import BytesIO

from ninja import Field, Router, Schema
from ninja.errors import HttpError

from access.api import OPERATOR, VIEWER
from access.rules import ScopedRequest
from events.limits import MAX_REQUEST_BYTES
from runs.api import routes
from runs.api.parameters import json_body
from sources.files.cursor import Cursor
from sources.files.text import TooLarge, read_text
from sources.native.download import download_run
from sources.native.reading import Report, read_run
from sources.native.storing import store_runs
from sources.problems import Refusals, Unreadable, at

router = Router(auth=VIEWER)

_EXAMPLE = {"id": "backup-17", "function": "backup", "status": "completed"}


class StoredOut(Schema):
    run_ids: list[str] = Field(description="Stepwell's id for each run that was sent, in order.")


# An address belongs to one router, and this one is also where runs are listed.
@routes.router.post("runs", auth=OPERATOR, response=StoredOut, openapi_extra=json_body(_EXAMPLE))
def report_runs(request: ScopedRequest) -> object:
    """The body is a run of any job system, whole or as far as it has got, or a list of them."""
    try:
        with at("The body"):
            reports = list(_read_reports(Cursor(read_text(BytesIO(request.body), MAX_REQUEST_BYTES))))
    except Unreadable as problem:
        raise HttpError(413 if isinstance(problem, TooLarge) else 400, str(problem)) from None
    refusals = Refusals()
    run_ids = list(store_runs(request.environment.id, reports, refusals))
    if refusals.words:
        raise HttpError(410, refusals.words + (" The other runs were stored." if run_ids else ""))
    return {"run_ids": run_ids}


@router.get("runs/{run_id}/export")
def export_run(request: ScopedRequest, run_id: str) -> object:
    """The whole run, in the form that `POST runs` and `stepwell import` read."""
    return download_run(request.environment, run_id)


def _read_reports(cursor: Cursor) -> Iterator[Report]:
    if not cursor.peek():
        raise Unreadable("It is empty. Send a run as JSON.")
    while cursor.peek():
        for _ in cursor.items() if cursor.peek() == "[" else [None]:
            line, text = cursor.line(), cursor.text()
            with at(line):
                yield read_run(text)
