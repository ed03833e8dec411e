import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0001_initial"),
        ("events", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="event",
            name="origin",
            field=models.TextField(
                choices=[
                    ("event_api", "Event API"),
                    ("console", "Console"),
                    ("json_api", "JSON API"),
                    ("command_line", "Command line"),
                    ("engine", "Engine"),
                    ("webhook", "Webhook"),
                ]
            ),
        ),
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
        migrations.AddField(
            model_name="event",
            name="webhook",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="events",
                to="events.webhook",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("webhook__isnull", False)),
                fields=["webhook", "received_at"],
                name="event_by_webhook",
            ),
        ),
        migrations.AddConstraint(
            model_name="webhook",
            constraint=models.UniqueConstraint(
                condition=models.Q(("deleted_at", None)), fields=("environment", "label"), name="webhook_label"
            ),
        ),
    ]
