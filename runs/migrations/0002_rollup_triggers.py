"""Triggers that turn every insert and update into rollup deltas. Deletes make none, so charts outlive their rows."""

from django.db import migrations

# `runs.rollups.histograms` reads these bins: 0 is under a microsecond, and each later one is 4% wider than the last.
_DURATION_BIN = """
CREATE FUNCTION duration_bin(ms float8) RETURNS smallint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN ms < 0.001 THEN 0 WHEN ms IS NOT NULL THEN 1 + floor(ln(least(ms, 1e15) * 1000) / ln(1.04::float8)) END
"""

# Names made in a loop, such as `email-10482`, would each be a series of one. Ids, long numbers and addresses become *.
_STEP_LABEL = r"""
CREATE FUNCTION step_label(name text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN name COLLATE "C" !~ '[0-9@]' THEN left(name, 200) COLLATE "C" ELSE regexp_replace(
    left(name, 200) COLLATE "C",
    '[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[A-Za-z0-9._+]+@[A-Za-z0-9.-]+'
    '|(?=[A-Za-z]*[0-9][A-Za-z]*[0-9])[A-Za-z0-9]{16,}|(?=[a-f]*[0-9])[0-9a-f]{8,}|[0-9]{3,}',
    '*', 'g'
) END
"""

# For each table: the columns that matter, and the facts (measure, time, owner, name, bin) that a row stands for.
_FACTS = {
    "runs_run": (
        "function_id, status, queued_at, started_at, ended_at, active_ms, failed_step",
        """
        VALUES ('started', started_at, function_id, CASE WHEN ended_at IS NULL THEN 'open' ELSE status END, NULL::smallint),
               ('ended', ended_at, function_id, status, duration_bin(active_ms)),
               ('failed', CASE WHEN status = 'failed' THEN ended_at END, function_id, step_label(coalesce(failed_step, '')), NULL),
               ('open', CASE WHEN ended_at IS NULL THEN queued_at END, function_id, status, NULL)
        """,
    ),
    "runs_attempt": (
        "function_id, latest, started_at, name, duration_ms",
        "SELECT 'steps', started_at, function_id, step_label(name), duration_bin(duration_ms) WHERE latest",
    ),
    "events_event": ("received_at, name", "SELECT 'events', received_at, 0, name, NULL::smallint"),
    "runs_failure": (
        "function_id, is_final, failed_at, error_group",
        "SELECT 'errors', failed_at, function_id, error_group, NULL::smallint WHERE is_final",
    ),
}
_RETRACTING = "WHEN (current_setting('stepwell.retracting', true) = 'on')"
_SIGNS = {"insert": {"NEW": 1}, "update": {"NEW": 1, "OLD": -1}, "delete": {"OLD": -1}}


def _trigger(table: str, operation: str, condition: str = "") -> migrations.RunSQL:
    columns, facts = _FACTS[table]
    signs = _SIGNS[operation]
    changed = " UNION ALL ".join(
        f"SELECT {sign} AS sign, environment_id, {columns} FROM {age}_rows" for age, sign in signs.items()
    )
    tables = " ".join(f"{age} TABLE AS {age}_rows" for age in signs)
    name = f"{table}_count_{operation}"
    function = f"""
    CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        -- An upsert fires both triggers, and one of them usually has no rows.
        IF NOT EXISTS (SELECT FROM {next(iter(signs))}_rows) THEN RETURN NULL; END IF;
        INSERT INTO runs_delta (environment_id, measure, start, owner, name, bin, total)
        SELECT environment_id, measure, date_bin('1 minute', moment, '0001-01-01 00:00+00'), owner, label, bin, sum(sign)
        FROM ({changed}) AS changed, LATERAL ({facts}) AS fact (measure, moment, owner, label, bin)
        WHERE moment IS NOT NULL
        GROUP BY 1, 2, 3, 4, 5, 6
        HAVING sum(sign) <> 0;
        RETURN NULL;
    END $$
    """
    trigger = (
        f"CREATE TRIGGER {name} AFTER {operation} ON {table} REFERENCING {tables} {condition} EXECUTE FUNCTION {name}()"
    )
    return migrations.RunSQL([function, trigger], f"DROP FUNCTION {name} CASCADE")


class Migration(migrations.Migration):
    dependencies = [("runs", "0001_initial")]

    operations = [
        migrations.RunSQL([_DURATION_BIN], "DROP FUNCTION duration_bin"),
        migrations.RunSQL([_STEP_LABEL], "DROP FUNCTION step_label"),
        # For the lists that the charts link to. Having few distinct values, these stay small and grow at few places.
        migrations.RunSQL(
            [
                "CREATE INDEX attempt_by_label ON runs_attempt (step_label(name), duration_bin(duration_ms))",
                "CREATE INDEX attempt_by_bin ON runs_attempt (duration_bin(duration_ms))",
            ],
            "DROP INDEX attempt_by_label, attempt_by_bin",
        ),
        *(_trigger(table, operation) for table in _FACTS for operation in ("insert", "update")),
        # An error group is something to act on, so it counts only the runs that are still there.
        _trigger("runs_failure", "delete"),
        # Late spans can show that a run never was one. Only such a retraction is taken off the charts.
        *(_trigger(table, "delete", _RETRACTING) for table in ("runs_run", "events_event")),
        # Every reader scans the deltas, so their dead rows must not gather. The rollups are updated in place.
        migrations.RunSQL(
            [
                "ALTER TABLE runs_delta SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000)",
                "ALTER TABLE runs_rollup SET (fillfactor = 80)",
            ],
            migrations.RunSQL.noop,
        ),
    ]
