"""A trace's root moves thousands of steps with a few names to its function, so each name is now masked once a group."""

from django.db import migrations

_COUNT = """
CREATE OR REPLACE FUNCTION runs_attempt_count_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- An upsert fires both triggers, and one of them usually has no rows.
    IF NOT EXISTS (SELECT FROM new_rows) THEN RETURN NULL; END IF;
    INSERT INTO runs_delta (environment_id, measure, start, owner, name, bin, total)
    SELECT environment_id, 'steps', start, function_id, step_label(name), bin, sum(total)
    FROM (
        SELECT environment_id, function_id, name, date_bin('1 minute', started_at, '0001-01-01 00:00+00') AS start,
               duration_bin(duration_ms) AS bin, sum(sign) AS total
        FROM (
            SELECT 1 AS sign, environment_id, function_id, latest, started_at, name, duration_ms FROM new_rows
            UNION ALL
            SELECT -1, environment_id, function_id, latest, started_at, name, duration_ms FROM old_rows
        ) AS changed
        WHERE latest AND started_at IS NOT NULL
        GROUP BY 1, 2, 3, 4, 5
    ) AS named
    GROUP BY 1, 3, 4, 5, 6
    HAVING sum(total) <> 0;
    RETURN NULL;
END $$
"""


class Migration(migrations.Migration):
    dependencies = [("runs", "0012_weeks")]

    operations = [migrations.RunSQL([_COUNT], migrations.RunSQL.noop)]
