import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0002_random_environment_ids"),
    ]

    operations = [
        migrations.CreateModel(
            name="Counters",
            fields=[
                ("function_id", models.IntegerField(primary_key=True, serialize=False)),
                ("app", models.TextField()),
                ("function", models.TextField()),
                ("completed", models.BigIntegerField()),
                ("failed", models.BigIntegerField()),
                ("cancelled", models.BigIntegerField()),
                ("steps", models.BigIntegerField()),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="access.environment"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DatadogExport",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("site", models.TextField()),
                ("prefix", models.TextField()),
                ("encrypted_key", models.TextField()),
                ("since", models.DateTimeField()),
                ("next_minute", models.DateTimeField()),
                ("sent_at", models.DateTimeField(null=True)),
                ("leased_until", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("tried_at", models.DateTimeField(null=True)),
                ("error", models.TextField(default="")),
                ("lost_since", models.DateTimeField(null=True)),
                ("lost_until", models.DateTimeField(null=True)),
                (
                    "environment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="access.environment"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SentMinute",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "export", "start", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("start", models.DateTimeField()),
                ("points", models.JSONField(default=dict)),
                ("fingerprint", models.BigIntegerField(null=True)),
                (
                    "export",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="minutes",
                        to="metrics.datadogexport",
                    ),
                ),
            ],
        ),
    ]
