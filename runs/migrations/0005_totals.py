import django.db.models.deletion
from django.db import migrations, models

import db.fields

ADD_UP_HISTORY = """
INSERT INTO runs_total (environment_id, owner, name, total)
SELECT environment_id, owner, CASE measure WHEN 'ended' THEN name ELSE measure END, sum(total)
FROM runs_rollup WHERE minutes = 1440 AND measure IN ('ended', 'steps') GROUP BY 1, 2, 3
"""


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0002_random_environment_ids"),
        ("runs", "0004_failures"),
    ]

    operations = [
        migrations.CreateModel(
            name="Total",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "environment", "owner", "name", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("total", models.BigIntegerField()),
                ("owner", models.IntegerField()),
                ("name", db.fields.IdField(db_collation="C")),
                (
                    "environment",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="access.environment",
                    ),
                ),
            ],
        ),
        migrations.RunSQL([ADD_UP_HISTORY], migrations.RunSQL.noop),
    ]
