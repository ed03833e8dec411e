"""Finding executions. Each one listed gets a row that is due, so what remains to be read outlives a restart."""

from datetime import UTC, datetime, timedelta

from django.utils import timezone
from temporalio.api.workflow.v1 import WorkflowExecutionInfo
from temporalio.api.workflowservice.v1 import (
    ListWorkflowExecutionsRequest,
    ListWorkflowExecutionsResponse,
)

from events.payloads import storable
from runs.models import Retention
from sources.temporal.client import TemporalError, call
from sources.temporal.history.events import moment
from sources.temporal.history.storing import NewExecution, add_executions
from sources.temporal.ids import run_id_of
from sources.temporal.models import Namespace
from sources.temporal.namespaces.identity import temporal_id_of, twin_of
from sources.temporal.sql import sql

# Temporal's lists lag by no stated bound, so each listing goes back over some of the last.
NEAR, FAR, SWEEP = timedelta(seconds=3), timedelta(minutes=2), timedelta(hours=1)
_SWEEP_EVERY = timedelta(minutes=15)
_BEGINNING = datetime(1970, 1, 2, tzinfo=UTC)
_PAGE_SIZE, _MOST_PAGES = 1_000, 5


def recognise(namespace: Namespace) -> None:
    """Starts the backfill if this namespace is new, or if another server has taken its address."""
    temporal_id = temporal_id_of(namespace)
    if twin := twin_of(namespace, temporal_id):
        raise TemporalError(f"This namespace is already followed as {twin}. Remove one of the two.", "ALREADY_EXISTS")
    if temporal_id != namespace.temporal_id or namespace.followed_to is None:
        now = timezone.now()
        namespace.executions.filter(checked_at__isnull=False).update(due_at=now)
        _save(
            namespace, temporal_id=temporal_id, followed_to=now, scan_since=_BEGINNING, scan_token=b"", scanned_at=None
        )


def follow(namespace: Namespace, overlap: timedelta) -> None:
    """Lists what has started or closed lately. If that is a great deal, as after a pause, a scan takes the rest."""
    assert namespace.followed_to
    since, token, times = namespace.followed_to - overlap, b"", list[datetime]()
    for _ in range(_MOST_PAGES):
        page = _list(namespace, since, token, is_scan=False)
        times += map(_changed_at, page.executions)
        if not (token := page.next_page_token):
            break
    now = timezone.now()
    if token and overlap == NEAR:
        # Starting a scan over loses nothing, since a page that is listed twice changes no row.
        _save(namespace, followed_to=now, scan_since=min(since, namespace.scan_since or since), scan_token=b"")
    elif times and not token:
        _save(namespace, followed_to=min(max(times), now))


def scan(namespace: Namespace) -> None:
    """Lists the next page of the scan, or begins a sweep if one is due."""
    now = timezone.now()
    if namespace.scan_since is None:
        if namespace.followed_to and now - (namespace.scanned_at or _BEGINNING) > _SWEEP_EVERY:
            _save(namespace, scan_since=namespace.followed_to - SWEEP)
        return
    try:
        page = _list(namespace, namespace.scan_since, bytes(namespace.scan_token), is_scan=True)
    except TemporalError as error:
        if error.code == "INVALID_ARGUMENT":  # the token may be of another version, or another store
            _save(namespace, scan_token=b"")
        raise
    if page.next_page_token:
        _save(namespace, scan_token=page.next_page_token)
    else:
        _save(namespace, scan_since=None, scan_token=b"", scanned_at=now)


def _list(namespace: Namespace, since: datetime, token: bytes, is_scan: bool) -> ListWorkflowExecutionsResponse:
    # Some stores take a running workflow to close at the end of time.
    time = since.astimezone(UTC).isoformat().replace("+00:00", "Z")
    query = f"StartTime >= '{time}' OR (CloseTime >= '{time}' AND ExecutionStatus != 'Running')"
    request = ListWorkflowExecutionsRequest(
        namespace=namespace.name,
        query="" if since == _BEGINNING else query,
        page_size=_PAGE_SIZE,
        next_page_token=token,
    )
    page = call(namespace, lambda client: client.workflow_service.list_workflow_executions(request, retry=True), 20)
    if page.executions:
        # What is much older than the newest is left from a pause, and must not hold new work up either.
        old = max(map(_changed_at, page.executions)) - NEAR
        rows = [
            NewExecution(
                run_id_of(namespace.environment_id, one.execution.run_id),
                storable(one.execution.workflow_id),
                one.execution.run_id,
                is_listed_closed=one.HasField("close_time"),
                is_backfill=is_scan or _changed_at(one) < old,
                listed_bytes=one.history_size_bytes,
            )
            for one in page.executions
        ]
        retention = Retention.of(namespace.environment_id)
        expired = [one.HasField("close_time") and retention.has_passed(_changed_at(one)) for one in page.executions]
        add_executions(namespace, [row for row, is_expired in zip(rows, expired, strict=True) if not is_expired])
        closed = [row.run_id for row in rows if row.is_listed_closed]
        sql.run("heed_listing", namespace_id=namespace.id, ids=[row.run_id for row in rows], closed=closed)
    return page


def _changed_at(listed: WorkflowExecutionInfo) -> datetime:
    return max(moment(listed.start_time), moment(listed.close_time))


def _save(namespace: Namespace, **changes: object) -> None:
    for name, value in changes.items():
        setattr(namespace, name, value)
    namespace.save(update_fields=list(changes))
