"""Steps of about a minute or more are also counted by when they ended."""

from django.db import migrations

from db.fields import IdField

# For each row, so that the condition spares nearly every write the call. The bin of a minute begins at 58.5 seconds.
_COUNT = """
CREATE FUNCTION count_slow_step() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO runs_delta (environment_id, measure, start, owner, name, bin, total)
    SELECT environment_id, 'slow_steps', date_bin('1 minute', moment, '0001-01-01 00:00+00'), owner, '', bin, sum(sign)
    FROM (
        VALUES (1, NEW.environment_id, NEW.function_id, NEW.latest, coalesce(NEW.ended_at, NEW.started_at),
                duration_bin(NEW.duration_ms)),
               (-1, OLD.environment_id, OLD.function_id, OLD.latest, coalesce(OLD.ended_at, OLD.started_at),
                duration_bin(OLD.duration_ms))
    ) AS changed (sign, environment_id, owner, latest, moment, bin)
    WHERE latest AND moment IS NOT NULL AND bin >= duration_bin(60000)
    GROUP BY 1, 3, 4, 6
    HAVING sum(sign) <> 0;
    RETURN NULL;
END $$
"""
_TRIGGERS = [
    f"CREATE TRIGGER runs_attempt_slow_{operation} AFTER {operation} ON runs_attempt"
    f" FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION count_slow_step()"
    for operation, condition in (
        ("insert", "NEW.duration_ms > 58000"),
        ("update", "NEW.duration_ms > 58000 OR OLD.duration_ms > 58000"),
    )
]
_MEASURES = [
    (name, name.replace("_", " ").title())
    for name in ("started", "ended", "failed", "errors", "open", "steps", "slow_steps", "events", "backlog")
]


class Migration(migrations.Migration):
    dependencies = [("runs", "0007_retention")]

    operations = [
        *(migrations.AlterField(model, "measure", IdField(choices=_MEASURES)) for model in ("delta", "rollup")),
        migrations.RunSQL([_COUNT, *_TRIGGERS], "DROP FUNCTION count_slow_step CASCADE"),
    ]
