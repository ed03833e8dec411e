"""What the models cannot say: lease generations, the catalog's revision, each router's next deadline, and how the queue tables are vacuumed."""

from django.db import migrations

# By count and not by share: a million sleeping runs must not let 200,000 dead rows gather before a vacuum.
# Truncating would take a lock that stalls the engine.
_BUSY = "autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false"

_DEADLINES = """
CREATE VIEW engine_deadline AS
SELECT environment_id, least(
    (SELECT min(expires_at) FROM engine_wait WHERE environment_id = router.environment_id),
    (SELECT min(due_at) FROM engine_hold WHERE environment_id = router.environment_id),
    (SELECT min(fire_at) FROM engine_schedule WHERE environment_id = router.environment_id)
) AS due_at
FROM engine_router AS router
"""


class Migration(migrations.Migration):
    dependencies = [("engine", "0001_initial")]

    operations = [
        migrations.RunSQL("CREATE SEQUENCE engine_generation", "DROP SEQUENCE engine_generation"),
        migrations.RunSQL(
            "CREATE VIEW engine_revision AS SELECT coalesce(sum(revision), 0) AS revision FROM runs_app",
            "DROP VIEW engine_revision",
        ),
        migrations.RunSQL(_DEADLINES, "DROP VIEW engine_deadline"),
        *(
            migrations.RunSQL(f"ALTER TABLE {table} SET ({_BUSY})", migrations.RunSQL.noop)
            for table in (
                "engine_job",
                "engine_wait",
                "engine_gate",
                "engine_lane",
                "engine_hold",
                "engine_name",
                "events_inbox",
            )
        ),
    ]
