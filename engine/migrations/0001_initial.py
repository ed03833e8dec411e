import django.contrib.postgres.fields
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
            name="Gatekeeper",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("revision", models.BigIntegerField(db_default=0)),
            ],
        ),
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
                ("cancelled_until", models.DateTimeField(null=True)),
                ("passed_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Bucket",
            fields=[
                ("digest", db.fields.IdField(db_collation="C", primary_key=True, serialize=False)),
                ("full_at", models.DateTimeField(db_index=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Cancellation",
            fields=[
                ("id", db.fields.IdField(db_collation="C", primary_key=True, serialize=False)),
                ("started_after", models.DateTimeField(null=True)),
                ("started_before", models.DateTimeField()),
                ("condition", models.TextField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "function",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.function"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Deferral",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run", "key", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("key", db.fields.IdField(db_collation="C")),
                ("payload", models.TextField(null=True)),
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
            name="Gate",
            fields=[
                ("key", models.BigIntegerField(primary_key=True, serialize=False)),
                ("full_at", models.DateTimeField(null=True)),
                ("wake_at", models.DateTimeField(null=True)),
                ("used", models.IntegerField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("wake_at__isnull", False)), fields=["wake_at"], name="gate_by_wake"
                    )
                ],
            },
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
            name="Hold",
            fields=[
                ("digest", db.fields.IdField(db_collation="C", primary_key=True, serialize=False)),
                ("opened_at", models.DateTimeField()),
                ("due_at", models.DateTimeField()),
                ("ts", models.BigIntegerField()),
                ("size", models.IntegerField()),
                ("is_batch", models.BooleanField()),
                ("event_ids", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("callers", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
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
                    "function",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.function",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["environment", "due_at"], name="hold_by_deadline")],
            },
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
                ("rank", models.DateTimeField()),
                ("run_rank", models.DateTimeField()),
                ("generation", models.BigIntegerField()),
                ("leased_until", models.DateTimeField(null=True)),
                ("rules", models.BigIntegerField()),
                ("throttle", models.BigIntegerField(null=True)),
                ("lane", models.BigIntegerField(null=True)),
                ("priority", models.IntegerField()),
                ("attempt", models.SmallIntegerField()),
                ("losses", models.SmallIntegerField()),
                ("version", models.SmallIntegerField()),
                ("races", models.BooleanField()),
                ("holds_slots", models.BooleanField()),
                ("step_key", db.fields.IdField(db_collation="C")),
                ("action", models.TextField()),
                ("state", db.fields.IdField(db_collation="C")),
                ("attempt_key", db.fields.IdField(db_collation="C", null=True)),
                (
                    "slots",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), null=True, size=None
                    ),
                ),
                ("content", models.TextField(null=True)),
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
                    "function",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.function",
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
                        condition=models.Q(("state__in", ("timed", "held", "fresh", "ready"))),
                        fields=["function", "state", "rank"],
                        name="job_queued",
                    ),
                    models.Index(
                        condition=models.Q(("lane__isnull", False)), fields=["lane", "run_rank"], name="job_blocked"
                    ),
                    models.Index(condition=models.Q(("state", "leased")), fields=["generation"], name="job_leased"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Lane",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("rules", models.BigIntegerField()),
                ("throttle", models.BigIntegerField(null=True)),
                ("gate", models.BigIntegerField()),
                ("turn", models.DateTimeField()),
                ("head", models.DateTimeField()),
                ("served_at", models.DateTimeField(null=True)),
                ("priority", models.IntegerField()),
                (
                    "slots",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), null=True, size=None
                    ),
                ),
                (
                    "function",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.function",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["gate", "turn"], name="lane_by_gate")],
            },
        ),
        migrations.CreateModel(
            name="Name",
            fields=[
                ("digest", db.fields.IdField(db_collation="C", primary_key=True, serialize=False)),
                ("step_key", db.fields.IdField(db_collation="C")),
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
                "indexes": [models.Index(fields=["run"], name="name_by_run")],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("cron", models.TextField()),
                ("jitter", models.DurationField()),
                ("tick_at", models.DateTimeField()),
                ("fire_at", models.DateTimeField()),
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
                    "function",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.function"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["environment", "fire_at"], name="schedule_by_deadline")],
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
                ("event_name", models.TextField(null=True)),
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
                        condition=models.Q(("event_name__isnull", False), ("match_key__isnull", True)),
                        fields=["environment", "since"],
                        name="wait_unarmed",
                    ),
                    models.Index(fields=["environment", "expires_at"], name="wait_by_deadline"),
                ],
            },
        ),
    ]
