import django.contrib.postgres.indexes
import django.db.models.deletion
from django.db import migrations, models

import db.fields


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0003_users"),
        ("events", "0001_initial"),
        ("runs", "0006_tick_causes"),
    ]

    operations = [
        migrations.CreateModel(
            name="Retention",
            fields=[
                (
                    "environment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="access.environment",
                    ),
                ),
                ("days", models.IntegerField(null=True)),
                ("horizon", models.DateTimeField(null=True)),
                ("lap_began_at", models.DateTimeField(null=True)),
                ("last_run_at", models.DateTimeField(null=True)),
                ("last_run_id", db.fields.IdField(db_collation="C", default="")),
                ("last_event_at", models.DateTimeField(null=True)),
                ("last_event_id", db.fields.IdField(db_collation="C", default="")),
                ("caught_up_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddIndex(
            model_name="importedrun",
            index=models.Index(fields=["run"], name="imported_by_run"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=django.contrib.postgres.indexes.GinIndex(
                condition=models.Q(("more_event_ids__isnull", False)),
                fields=["more_event_ids"],
                name="run_by_more_events",
            ),
        ),
    ]
