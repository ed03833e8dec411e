import datetime

import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.expressions
import django.db.models.functions.comparison
import django.db.models.functions.datetime
import django.db.models.lookups
from django.db import migrations, models

import db.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0001_initial"),
        ("events", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Remedy",
            fields=[
                ("chain_id", db.fields.IdField(db_collation="C", primary_key=True, serialize=False)),
                ("rank", models.IntegerField()),
            ],
            options={
                "managed": False,
            },
        ),
        migrations.CreateModel(
            name="Dismissal",
            fields=[
                ("chain_id", db.fields.IdField(db_collation="C", primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("actor", models.TextField()),
                ("note", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("role", models.TextField(primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="App",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                (
                    "source",
                    models.TextField(
                        choices=[
                            ("engine", "Stepwell's engine"),
                            ("temporal", "Temporal"),
                            ("otlp", "OpenTelemetry"),
                            ("jaeger", "Jaeger"),
                            ("json", "Stepwell JSON"),
                        ]
                    ),
                ),
                ("name", models.TextField()),
                ("url", models.TextField(default="")),
                ("sdk", models.TextField(default="")),
                ("revision", models.IntegerField(default=0)),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="apps", to="access.environment"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delta",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start", models.DateTimeField()),
                ("total", models.BigIntegerField()),
                ("owner", models.IntegerField()),
                (
                    "measure",
                    db.fields.IdField(
                        choices=[
                            ("started", "Started"),
                            ("ended", "Ended"),
                            ("failed", "Failed"),
                            ("errors", "Errors"),
                            ("open", "Open"),
                            ("steps", "Steps"),
                            ("events", "Events"),
                            ("backlog", "Backlog"),
                        ],
                        db_collation="C",
                    ),
                ),
                ("name", db.fields.IdField(db_collation="C")),
                ("bin", models.SmallIntegerField(null=True)),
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
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Function",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("key", models.TextField(db_index=True)),
                ("slug", models.TextField()),
                ("name", models.TextField()),
                ("triggers", models.JSONField(default=list)),
                ("config", models.JSONField(default=dict)),
                ("paused_at", models.DateTimeField(null=True)),
                ("archived_at", models.DateTimeField(null=True)),
                (
                    "app",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="functions", to="runs.app"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="BulkAction",
            fields=[
                (
                    "id",
                    db.fields.IdField(db_collation="C", default=db.fields.new_id, primary_key=True, serialize=False),
                ),
                ("verb", models.TextField(choices=[("replay", "Replay"), ("cancel", "Cancel")])),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("draft", "Draft"),
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("stopped", "Stopped"),
                        ],
                        default="draft",
                    ),
                ),
                ("query", models.TextField(default="")),
                ("actor", models.TextField()),
                ("sql", models.TextField(default="")),
                ("reason", models.TextField(default="")),
                ("from_failed_step", models.BooleanField(default=False)),
                ("canary", models.IntegerField(null=True)),
                ("rate", models.IntegerField(null=True)),
                ("brake", models.IntegerField(null=True)),
                ("total", models.IntegerField(default=0)),
                ("done", models.IntegerField(default=0)),
                ("skipped", models.IntegerField(default=0)),
                ("failed", models.IntegerField(default=0)),
                ("reached", db.fields.IdField(db_collation="C", default="")),
                ("turn", models.IntegerField(default=0)),
                ("stop_reason", models.TextField(default="")),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("started_at", models.DateTimeField(null=True)),
                ("paced_until", models.DateTimeField(null=True)),
                ("touched_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "environment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="bulk_actions",
                        to="access.environment",
                    ),
                ),
                (
                    "resumes",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="runs.function",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["environment", "started_at"], name="bulk_by_time"),
                    models.Index(condition=models.Q(("ended_at", None)), fields=["state"], name="bulk_unended"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Rollup",
            fields=[
                ("start", models.DateTimeField()),
                ("total", models.BigIntegerField()),
                ("owner", models.IntegerField()),
                (
                    "measure",
                    db.fields.IdField(
                        choices=[
                            ("started", "Started"),
                            ("ended", "Ended"),
                            ("failed", "Failed"),
                            ("errors", "Errors"),
                            ("open", "Open"),
                            ("steps", "Steps"),
                            ("events", "Events"),
                            ("backlog", "Backlog"),
                        ],
                        db_collation="C",
                    ),
                ),
                ("name", db.fields.IdField(db_collation="C")),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "environment",
                        "measure",
                        "minutes",
                        "start",
                        "owner",
                        "name",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("minutes", models.IntegerField()),
                ("histogram", models.BinaryField(null=True)),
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
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("duration_ms", models.FloatField(null=True)),
                ("input_tokens", models.BigIntegerField(null=True)),
                ("output_tokens", models.BigIntegerField(null=True)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("retrying", "Retrying"),
                            ("sleeping", "Sleeping"),
                            ("waiting", "Waiting"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ]
                    ),
                ),
                ("output", models.TextField(null=True)),
                ("error", models.TextField(null=True)),
                ("error_type", models.TextField(null=True)),
                ("error_message", models.TextField(null=True)),
                ("attributes", models.JSONField(null=True)),
                ("queued_at", models.DateTimeField()),
                ("scheduled_at", models.DateTimeField(null=True)),
                ("active_ms", models.FloatField(null=True)),
                ("id", db.fields.IdField(db_collation="C", primary_key=True, serialize=False)),
                (
                    "source",
                    models.TextField(
                        choices=[
                            ("engine", "Stepwell's engine"),
                            ("temporal", "Temporal"),
                            ("otlp", "OpenTelemetry"),
                            ("jaeger", "Jaeger"),
                            ("json", "Stepwell JSON"),
                        ]
                    ),
                ),
                (
                    "more_event_ids",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), null=True, size=None),
                ),
                ("failed_step", models.TextField(null=True)),
                ("failed_step_key", db.fields.IdField(db_collation="C", null=True)),
                ("cancel_reason", models.TextField(null=True)),
                ("external_id", models.TextField(null=True)),
                ("external_status", models.TextField(null=True)),
                (
                    "copied_from",
                    models.TextField(
                        choices=[
                            ("engine", "Stepwell's engine"),
                            ("temporal", "Temporal"),
                            ("otlp", "OpenTelemetry"),
                            ("jaeger", "Jaeger"),
                            ("json", "Stepwell JSON"),
                        ],
                        null=True,
                    ),
                ),
                ("incomplete", models.BooleanField(db_default=False)),
                ("is_edited", models.BooleanField(db_default=False)),
                ("is_sample", models.BooleanField(db_default=False)),
                (
                    "cancel_event",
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
                    "environment",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="%(class)ss",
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
                        related_name="runs",
                        to="events.event",
                    ),
                ),
                (
                    "function",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="%(class)ss",
                        to="runs.function",
                    ),
                ),
                (
                    "original",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="children",
                        to="runs.run",
                    ),
                ),
                (
                    "replay_of",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="replays",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["environment", "queued_at"], name="run_by_time"),
                    models.Index(fields=["function", "queued_at"], name="run_by_function"),
                    models.Index(
                        condition=models.Q(("ended_at__isnull", False)),
                        fields=["environment", "ended_at"],
                        name="run_by_end",
                    ),
                    models.Index(
                        models.F("environment"),
                        models.F("queued_at"),
                        django.db.models.functions.comparison.Coalesce(
                            "ended_at",
                            django.db.models.functions.comparison.Cast(
                                models.Value("infinity"), models.DateTimeField()
                            ),
                        ),
                        models.F("function"),
                        condition=models.Q(
                            ("ended_at__isnull", True),
                            django.db.models.lookups.GreaterThan(
                                django.db.models.expressions.CombinedExpression(
                                    models.F("ended_at"), "-", models.F("queued_at")
                                ),
                                datetime.timedelta(seconds=60),
                            ),
                            _connector="OR",
                        ),
                        name="run_lasting",
                    ),
                    models.Index(
                        models.F("environment"),
                        models.F("queued_at"),
                        django.db.models.functions.comparison.Coalesce(
                            "ended_at",
                            django.db.models.functions.comparison.Cast(
                                models.Value("infinity"), models.DateTimeField()
                            ),
                        ),
                        models.F("function"),
                        condition=models.Q(("status__in", ("failed", "retrying"))),
                        name="run_troubled",
                    ),
                    models.Index(
                        models.F("environment"),
                        models.F("status"),
                        models.F("queued_at"),
                        django.db.models.functions.comparison.Coalesce(
                            "ended_at",
                            django.db.models.functions.comparison.Cast(
                                models.Value("infinity"), models.DateTimeField()
                            ),
                        ),
                        models.F("function"),
                        condition=models.Q(("status", "completed"), _negated=True),
                        name="run_by_status",
                    ),
                    models.Index(
                        condition=models.Q(("duration_ms__isnull", False)),
                        fields=["environment", "duration_ms", "ended_at"],
                        name="run_by_duration",
                    ),
                    models.Index(
                        condition=models.Q(("duration_ms__isnull", False)),
                        fields=["function", "duration_ms", "ended_at"],
                        name="run_by_own_duration",
                    ),
                    models.Index(
                        condition=models.Q(("active_ms__isnull", False)), fields=["active_ms"], name="run_by_active"
                    ),
                    models.Index(fields=["event"], name="run_by_event"),
                    models.Index(
                        condition=models.Q(("more_event_ids__isnull", False)),
                        fields=["environment"],
                        name="run_of_batch",
                    ),
                    models.Index(
                        condition=models.Q(("original__isnull", False)),
                        fields=["original", "status"],
                        name="run_by_original",
                    ),
                    models.Index(
                        condition=models.Q(("replay_of__isnull", False)), fields=["replay_of"], name="run_by_replay_of"
                    ),
                    models.Index(
                        condition=models.Q(("parent__isnull", False)), fields=["parent"], name="run_by_parent"
                    ),
                    models.Index(
                        condition=models.Q(("cancel_event__isnull", False)),
                        fields=["cancel_event"],
                        name="run_by_cancel_event",
                    ),
                    models.Index(
                        condition=models.Q(("external_id__isnull", False)),
                        fields=["external_id"],
                        name="run_by_external_id",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Outcome",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "event", "function", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("started", "Started"),
                            ("filtered_out", "Filtered out"),
                            ("expression_error", "Expression error"),
                            ("duplicate", "Duplicate"),
                            ("debounced", "Debounced"),
                            ("batched", "Batched"),
                            ("rate_limited", "Rate limited"),
                            ("singleton_busy", "Singleton busy"),
                        ]
                    ),
                ),
                ("detail", models.TextField(null=True)),
                (
                    "event",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="outcomes",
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
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ImportedRun",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "import_id", "run", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("import_id", db.fields.IdField(db_collation="C")),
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
            name="Failure",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run", "step_key", "number", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("failed_at", models.DateTimeField()),
                ("number", models.IntegerField()),
                ("is_final", models.BooleanField()),
                ("step_key", db.fields.IdField(db_collation="C")),
                ("chain_id", db.fields.IdField(db_collation="C", null=True)),
                ("error_group", db.fields.IdField(db_collation="C")),
                ("step", models.TextField()),
                ("error_type", models.TextField()),
                ("pattern", models.TextField()),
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
                        fields=["error_group", "failed_at"],
                        include=("is_final", "chain_id", "run"),
                        name="failure_by_group",
                    ),
                    models.Index(
                        condition=models.Q(("is_final", False)), fields=["environment"], name="failure_retrying"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="BulkItem",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "action", "run", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("skip_reason", models.TextField(null=True)),
                ("is_watched", models.BooleanField(db_default=False)),
                (
                    "action",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="items",
                        to="runs.bulkaction",
                    ),
                ),
                (
                    "replay",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.run",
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
                    models.Index(condition=models.Q(("is_watched", True)), fields=["action"], name="item_watched"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("queued_at", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("duration_ms", models.FloatField(null=True)),
                ("input_tokens", models.BigIntegerField(null=True)),
                ("output_tokens", models.BigIntegerField(null=True)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("retrying", "Retrying"),
                            ("sleeping", "Sleeping"),
                            ("waiting", "Waiting"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ]
                    ),
                ),
                ("output", models.TextField(null=True)),
                ("error", models.TextField(null=True)),
                ("error_type", models.TextField(null=True)),
                ("error_message", models.TextField(null=True)),
                ("attributes", models.JSONField(null=True)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run", "step_key", "number", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("wake_at", models.DateTimeField(null=True)),
                ("number", models.IntegerField()),
                ("position", models.IntegerField(null=True)),
                ("follows", models.SmallIntegerField(null=True)),
                ("latest", models.BooleanField()),
                ("is_bare", models.BooleanField(null=True)),
                ("step_key", db.fields.IdField(db_collation="C")),
                ("parent_key", db.fields.IdField(db_collation="C", null=True)),
                ("name", models.TextField()),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("run", "Step"),
                            ("sleep", "Sleep"),
                            ("wait", "Wait for event"),
                            ("signal", "Wait for signal"),
                            ("invoke", "Invoke"),
                            ("fetch", "Fetch"),
                            ("ai", "AI inference"),
                            ("function", "Function code"),
                            ("span", "Span"),
                            ("activity", "Activity"),
                            ("local_activity", "Local activity"),
                            ("signal_received", "Signal received"),
                            ("signal_sent", "Signal sent"),
                            ("cancel_sent", "Cancellation sent"),
                            ("update", "Update"),
                            ("nexus", "Nexus call"),
                        ]
                    ),
                ),
                ("input", models.TextField(null=True)),
                ("model", models.TextField(null=True)),
                ("reply_id", models.TextField(null=True)),
                (
                    "environment",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="%(class)ss",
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
                        related_name="resumed",
                        to="events.event",
                    ),
                ),
                (
                    "function",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="%(class)ss",
                        to="runs.function",
                    ),
                ),
                (
                    "child_run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "kept_from",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="attempts",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["function", "started_at"], name="attempt_by_function"),
                    models.Index(
                        condition=models.Q(
                            ("model__isnull", False),
                            ("input_tokens__isnull", False),
                            ("output_tokens__isnull", False),
                            _connector="OR",
                        ),
                        fields=["function", "started_at"],
                        name="attempt_with_usage",
                    ),
                    models.Index(
                        condition=models.Q(("number__gt", 1)),
                        fields=["function", "started_at"],
                        name="attempt_after_first",
                    ),
                    models.Index(
                        condition=models.Q(("parent_key__isnull", False)),
                        fields=["run", "parent_key"],
                        name="attempt_by_parent",
                    ),
                    models.Index(
                        condition=models.Q(("event__isnull", False)), fields=["event"], name="attempt_by_event"
                    ),
                    models.Index(
                        condition=models.Q(("child_run__isnull", False)), fields=["child_run"], name="attempt_by_child"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Sync",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("url", models.TextField()),
                ("error", models.TextField(default="")),
                ("added", models.JSONField(default=list)),
                ("removed", models.JSONField(default=list)),
                ("is_removal", models.BooleanField(default=False)),
                ("request_ids", models.JSONField(default=list)),
                ("count", models.IntegerField(default=1)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("checked_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "app",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="syncs", to="runs.app"
                    ),
                ),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="syncs", to="access.environment"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tick",
            fields=[
                (
                    "id",
                    db.fields.IdField(db_collation="C", default=db.fields.new_id, primary_key=True, serialize=False),
                ),
                ("due_at", models.DateTimeField()),
                ("fired_at", models.DateTimeField(null=True)),
                ("cron", models.TextField()),
                ("state", models.TextField(choices=[("fired", "Fired"), ("late", "Late"), ("missed", "Missed")])),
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
                        related_name="ticks",
                        to="runs.function",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="app",
            constraint=models.UniqueConstraint(fields=("environment", "source", "name"), name="app_name"),
        ),
        migrations.AddConstraint(
            model_name="function",
            constraint=models.UniqueConstraint(fields=("app", "slug"), name="function_slug"),
        ),
        migrations.AddConstraint(
            model_name="tick",
            constraint=models.UniqueConstraint(fields=("function", "due_at", "cron"), name="tick_once"),
        ),
    ]
