"""Steps are also added up by function and by environment, for the charts that do not name them."""

from django.db import migrations

from db.fields import IdField

_ADD_UP_HISTORY = """
INSERT INTO runs_rollup (environment_id, measure, minutes, start, owner, name, total, histogram)
SELECT environment_id, 'all_steps', minutes, start, whole, '', sum(total), string_agg(histogram, '')
FROM runs_rollup, unnest(ARRAY[owner, 0]) AS whole WHERE measure = 'steps'
GROUP BY 1, 3, 4, 5 ORDER BY 1, 3, 4, 5
"""
_MEASURES = [
    (name, name.replace("_", " ").title())
    for name in (
        "started",
        "ended",
        "failed",
        "errors",
        "open",
        "steps",
        "all_steps",
        "slow_steps",
        "events",
        "backlog",
    )
]


class Migration(migrations.Migration):
    dependencies = [("runs", "0008_slow_steps")]

    operations = [
        *(migrations.AlterField(model, "measure", IdField(choices=_MEASURES)) for model in ("delta", "rollup")),
        migrations.RunSQL([_ADD_UP_HISTORY], "DELETE FROM runs_rollup WHERE measure = 'all_steps'"),
    ]
