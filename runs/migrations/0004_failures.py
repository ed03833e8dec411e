"""Triggers that keep `runs_failure` in step with runs and attempts, whoever writes them, and the ledger's view."""

from django.db import migrations

# For each table: which rows are failures, their key, and their `is_final`, time, chain and step.
_SOURCES = {
    "runs_run": (
        "status = 'failed' AND ended_at IS NOT NULL",
        "id AS run_id, '' AS step_key, 0 AS number",
        "true, ended_at, coalesce(original_id, id), failed_step",
    ),
    "runs_attempt": (
        "status = 'retrying' AND latest",
        "run_id, step_key, number",
        "false, coalesce(ended_at, started_at, now()), NULL, CASE WHEN kind <> 'function' THEN name END",
    ),
}

_FORGET = """
IF EXISTS (SELECT FROM old_rows WHERE {is_failure}) THEN
    DELETE FROM runs_failure WHERE ctid = ANY(ARRAY(
        SELECT (
            SELECT ctid FROM runs_failure AS one
            WHERE (one.run_id, one.step_key, one.number) = (gone.run_id, gone.step_key, gone.number)
        )
        FROM (SELECT {key} FROM old_rows WHERE {is_failure}) AS gone
    ));
END IF;
"""

_RECORD = """
IF EXISTS (SELECT FROM new_rows WHERE {is_failure}) THEN
    INSERT INTO runs_failure (
        run_id, step_key, number, is_final, failed_at, chain_id, environment_id, function_id,
        step, error_type, pattern, error_group
    )
    SELECT run_id, step_key, number, is_final, failed_at, chain_id, environment_id, function_id, label, type, pattern,
           left(encode(sha256(convert_to(json_build_array(function_id, label, type, pattern)::text, 'UTF8')), 'hex'), 12)
    FROM (
        SELECT {key}, {facts}, environment_id, function_id, left(coalesce(error_type, ''), 200), error_pattern(error_message)
        FROM new_rows WHERE {is_failure}
        OFFSET 0  -- or each message would be masked twice
    ) AS failed (run_id, step_key, number, is_final, failed_at, chain_id, name, environment_id, function_id, type, pattern),
    step_label(coalesce(name, '')) AS label;
END IF;
"""

_OPERATIONS = {
    "insert": ("NEW TABLE AS new_rows", _RECORD),
    "update": ("OLD TABLE AS old_rows NEW TABLE AS new_rows", _FORGET + _RECORD),
    "delete": ("OLD TABLE AS old_rows", _FORGET),
}

# The conditions are outside the union, so that a join can still look chains up by index.
_REMEDY = """
CREATE VIEW runs_remedy AS
SELECT * FROM (
    SELECT original_id AS chain_id,
           CASE status WHEN 'completed' THEN 0 WHEN 'failed' THEN 3 WHEN 'cancelled' THEN NULL ELSE 1 END AS rank
    FROM runs_run
    UNION ALL
    SELECT chain_id, 2 FROM runs_dismissal
) AS remedy
WHERE chain_id IS NOT NULL AND rank IS NOT NULL
"""


def _trigger(table: str, operation: str) -> migrations.RunSQL:
    (is_failure, key, facts), (tables, body) = _SOURCES[table], _OPERATIONS[operation]
    name = f"{table}_group_{operation}"
    # Its plans outlive the statistics, and one made while there were no failures would scan them all.
    function = f"""
    CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
    BEGIN
        {body.format(is_failure=is_failure, key=key, facts=facts)}
        RETURN NULL;
    END $$
    """
    trigger = f"CREATE TRIGGER {name} AFTER {operation} ON {table} REFERENCING {tables} EXECUTE FUNCTION {name}()"
    return migrations.RunSQL([function, trigger], f"DROP FUNCTION {name} CASCADE")


class Migration(migrations.Migration):
    dependencies = [("runs", "0003_error_pattern")]

    operations = [
        *(_trigger(table, operation) for table in _SOURCES for operation in _OPERATIONS),
        migrations.RunSQL([_REMEDY], "DROP VIEW runs_remedy"),
    ]
