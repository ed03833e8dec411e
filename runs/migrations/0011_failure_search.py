"""Failures can be counted by time, and searched by their error, without reading their runs."""

from django.db import migrations, models
from django.db.models.functions import Upper

_IS_FAILURE = "status = 'failed' AND ended_at IS NOT NULL"
_WORDING = "concat_ws(' ', runs_run.error_type, runs_run.error_message)"

_FORGET = f"""
IF EXISTS (SELECT FROM old_rows WHERE {_IS_FAILURE}) THEN
    DELETE FROM runs_failure WHERE ctid = ANY(ARRAY(
        SELECT (SELECT ctid FROM runs_failure WHERE (run_id, step_key, number) = (gone.id, '', 0))
        FROM old_rows AS gone WHERE {_IS_FAILURE}
    ));
END IF;
"""

_RECORD = f"""
IF EXISTS (SELECT FROM new_rows WHERE {_IS_FAILURE}) THEN
    INSERT INTO runs_failure (
        run_id, step_key, number, is_final, failed_at, chain_id, environment_id, function_id,
        step, error_type, pattern, wording, error_group
    )
    SELECT id, '', 0, true, ended_at, coalesce(original_id, id), environment_id, function_id, label, type, pattern, wording,
           left(encode(sha256(convert_to(json_build_array(function_id, label, type, pattern)::text, 'UTF8')), 'hex'), 12)
    FROM (
        SELECT id, ended_at, original_id, environment_id, function_id, failed_step, {_WORDING} AS wording,
               left(coalesce(error_type, ''), 200) AS type, error_pattern(error_message) AS pattern
        FROM new_rows AS runs_run WHERE {_IS_FAILURE}
        OFFSET 0  -- or each message would be masked twice
    ) AS failed, step_label(coalesce(failed_step, '')) AS label;
END IF;
"""

_TRIGGERS = [
    f"""
    CREATE OR REPLACE FUNCTION runs_run_group_{operation}() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
    BEGIN
        {body}
        RETURN NULL;
    END $$
    """
    for operation, body in (("insert", _RECORD), ("update", _FORGET + _RECORD))
]
_FILL = f"UPDATE runs_failure SET wording = {_WORDING} FROM runs_run WHERE is_final AND runs_run.id = run_id"


class Migration(migrations.Migration):
    dependencies = [("runs", "0010_quicker_items")]

    operations = [
        migrations.AddField("failure", "wording", models.TextField(null=True)),
        migrations.RunSQL([*_TRIGGERS, _FILL]),
        migrations.AddField(
            "failure",
            "capitals",
            models.GeneratedField(expression=Upper("wording"), output_field=models.TextField(), db_persist=True),
        ),
        migrations.AddIndex(
            "failure",
            models.Index(
                fields=["environment", "failed_at"],
                include=["function", "chain_id", "run"],
                name="failure_by_time",
                condition=models.Q(is_final=True),
            ),
        ),
    ]
