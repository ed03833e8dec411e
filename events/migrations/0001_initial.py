import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.text
from django.db import migrations, models

import db.fields
import events.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Webhook",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("label", models.TextField()),
                ("event_name", models.TextField()),
                ("name_path", models.TextField(default="")),
                ("id_path", models.TextField(default="")),
                ("digest", models.TextField(unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("url_issued_at", models.DateTimeField()),
                ("deleted_at", models.DateTimeField(null=True)),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="webhooks", to="access.environment"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", db.fields.IdField(db_collation="C", primary_key=True, serialize=False)),
                ("received_at", models.DateTimeField()),
                ("ts", models.BigIntegerField()),
                ("duplicate", models.BooleanField(db_default=False)),
                ("name", models.TextField()),
                (
                    "origin",
                    models.TextField(
                        choices=[
                            ("event_api", "Event API"),
                            ("console", "Console"),
                            ("json_api", "JSON API"),
                            ("command_line", "Command line"),
                            ("engine", "Engine"),
                            ("webhook", "Webhook"),
                            ("cron", "Cron schedule"),
                            ("step", "Invoking step"),
                            ("rest_api", "REST API"),
                            ("edit", "Edit of a run"),
                            ("sample", "Sample data"),
                            ("source", "Outside source"),
                        ]
                    ),
                ),
                ("external_id", models.TextField(null=True)),
                ("payload", models.TextField()),
                ("data", models.JSONField()),
                ("extras", models.TextField(null=True)),
                (
                    "environment",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="events",
                        to="access.environment",
                    ),
                ),
                (
                    "webhook",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="events",
                        to="events.webhook",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="InboxItem",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("size", models.IntegerField(db_default=0)),
                ("only_function_id", models.IntegerField(null=True)),
                ("ended_run_id", db.fields.IdField(db_collation="C", null=True)),
                ("error", models.TextField(null=True)),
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
                (
                    "event",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="events.event",
                    ),
                ),
            ],
            options={
                "db_table": "events_inbox",
                "indexes": [models.Index(fields=["environment", "id"], name="inbox_in_order")],
            },
        ),
        migrations.AddConstraint(
            model_name="webhook",
            constraint=models.UniqueConstraint(
                condition=models.Q(("deleted_at", None)), fields=("environment", "label"), name="webhook_label"
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["environment", "received_at"], name="event_by_time"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["environment", "name", "received_at"], name="event_by_name"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("webhook__isnull", False)),
                fields=["webhook", "received_at"],
                name="event_by_webhook",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                django.db.models.functions.text.Left("external_id", 200),
                condition=models.Q(("external_id__isnull", False)),
                name="event_by_external_id",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=django.contrib.postgres.indexes.GinIndex(
                django.contrib.postgres.indexes.OpClass(events.models.Scalars("data"), "jsonb_path_ops"),
                name="event_by_value",
            ),
        ),
    ]
