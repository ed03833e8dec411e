import django.db.models.deletion
from django.db import migrations, models

import db.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0001_initial"),
        ("events", "0001_initial"),
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Router",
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
                ("routed_until", models.DateTimeField(null=True)),
                ("passed_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="DedupeKey",
            fields=[
                ("digest", db.fields.IdField(db_collation="C", primary_key=True, serialize=False)),
                ("expires_at", models.DateTimeField(db_index=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WaitShape",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "environment",
                        "event_name",
                        "paths",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("event_name", models.TextField()),
                ("paths", models.TextField()),
                (
                    "environment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="access.environment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run", "step_key", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("due_at", models.DateTimeField()),
                ("generation", models.BigIntegerField(db_default=0)),
                ("leased_until", models.DateTimeField(null=True)),
                ("attempt", models.SmallIntegerField(db_default=0)),
                ("losses", models.SmallIntegerField(db_default=0)),
                ("version", models.SmallIntegerField(db_default=-1)),
                ("races", models.BooleanField(db_default=False)),
                ("step_key", db.fields.IdField(db_collation="C")),
                ("action", models.TextField()),
                ("state", models.TextField()),
                ("attempt_key", db.fields.IdField(db_collation="C", null=True)),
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
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("state", "ready")), fields=["due_at"], name="job_ready"),
                    models.Index(condition=models.Q(("state", "leased")), fields=["generation"], name="job_leased"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Wait",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run", "step_key", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("since", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("match_key", models.BigIntegerField(null=True)),
                ("cancels", models.BooleanField()),
                ("step_key", db.fields.IdField(db_collation="C")),
                ("event_name", models.TextField()),
                ("condition", models.TextField(null=True)),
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
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("match_key__isnull", False)), fields=["match_key"], name="wait_by_key"
                    ),
                    models.Index(
                        condition=models.Q(("match_key__isnull", True)),
                        fields=["environment", "since"],
                        name="wait_unarmed",
                    ),
                    models.Index(fields=["environment", "expires_at"], name="wait_by_deadline"),
                ],
            },
        ),
    ]
