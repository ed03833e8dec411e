"""Every table is either cleared by retention or kept for a stated reason."""

from fnmatch import fnmatch

from django.db import connection
from django.db.models import F

from access.audit import Actor
from access.models import Environment
from runs.bulk import lifecycle, work
from runs.models import BulkAction, Dismissal, ImportedRun, Run, Sync, Tick
from sources.temporal.models import Execution
from tests.support import spans
from tests.support.engine import function, ran
from tests.support.history import add_function, add_run
from tests.support.retention import OLD, expire, ids

CLEARED = {
    *("events_event", "runs_outcome", "runs_run", "runs_attempt", "runs_failure", "runs_dismissal", "runs_importedrun"),
    *("runs_tick", "runs_sync", "runs_bulkaction", "runs_bulkitem"),
    *("temporal_execution", "traces_assembly", "traces_taskspan"),
}
KEPT = {
    "the charts' history": "runs_rollup runs_delta runs_total metrics_counters",
    "the record of who did what": "access_auditentry",
    "settings, which people make and remove": """
        access_environment access_key access_membership
        auth_* engine_cancellation events_webhook insights_savedquery
        runs_app runs_function runs_retention temporal_namespace metrics_datadogexport
        alerts_channel alerts_outboundheartbeat alerts_rule
    """,
    "work in hand, deleted when it is done": """
        events_inbox engine_deferral engine_gate engine_hold engine_job engine_lane engine_name engine_wait pgmq.*
    """,
    "a row or a few for each installation, environment, app or function": """
        console_stamp django_content_type django_migrations engine_gatekeeper engine_probe engine_router
        engine_schedule engine_waitshape insights_private.salt runs_heartbeat temporal_taskqueue
    """,
    "deletes its own old rows; a query's stored result lasts 12 hours, less than any retention": """
        alerts_alert alerts_delivery access_passwordattempt access_setuplink django_session
        engine_bucket insights_cancellation insights_pastquery metrics_sentminute retention_disksample
    """,
}


def query(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return [value for (value,) in cursor.fetchall()]


def sizes():
    return {table: query(f"SELECT count(*) FROM {table}")[0] for table in CLEARED}


def test_no_table_is_forgotten(transactional_db):
    tables = query("SELECT relid::regclass::text FROM pg_stat_user_tables WHERE schemaname !~ '^pg_temp'")
    kept = " ".join(KEPT.values()).split()
    assert {table for table in tables if not any(fnmatch(table, pattern) for pattern in kept)} == CLEARED


def test_all_that_belongs_to_old_history_goes_and_other_environments_keep_theirs(engine, environment):
    engine.register(function("gone"))
    (call,) = engine.answer(engine.start(), [ran("charge")])
    failed = engine.fail(call)
    actor = Actor(environment, "Test")
    work.finish(lifecycle.start(actor, lifecycle.draft(actor, "replay", Run.objects.all()).id, by_worker=False))
    engine.fail(*engine.claim())
    Dismissal.objects.create(chain_id=failed.id, actor="Test", note="Refunded")
    ImportedRun.objects.create(import_id="import", run=failed)
    Execution.objects.create(run=failed, workflow_id="order-1", temporal_run_id="1")
    Tick.objects.create(function=failed.function, due_at=failed.queued_at - OLD, cron="* * * * *", state="missed")
    spans.send(environment, spans.span(1), spans.published(2, 1, 0.1), spans.tried(3, 2, 0.3), spans.span(4, 3, 0.4))
    spans.send(environment, spans.tried(5, 0, 0.3, trace=2, task="t2"))  # a trace that is left with no run of its own
    spans.let_pass(days=1)
    assert all((before := sizes()).values()), before

    expire(environment)
    assert sizes() == before | {"runs_tick": 0}

    engine.pass_time(days=3)
    Sync.objects.update(checked_at=F("checked_at") - OLD)
    BulkAction.objects.update(started_at=F("started_at") - OLD, ended_at=F("ended_at") - OLD)
    latest_sync = max(ids(Sync))
    elsewhere = add_run(add_function(Environment.objects.create(name="other")), ago=OLD)
    expire(environment)
    assert sizes() == dict.fromkeys(CLEARED, 0) | {"runs_run": 1, "runs_sync": 1}
    assert (ids(Run), ids(Sync), before["runs_sync"]) == ({elsewhere.id}, {latest_sync}, 2)
