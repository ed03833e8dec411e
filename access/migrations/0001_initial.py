import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

import db.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Environment",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("name", models.SlugField(db_index=False, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("seeded_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Key",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.TextField(
                        choices=[("event", "event key"), ("signing", "signing key"), ("api", "API token")]
                    ),
                ),
                ("digest", models.TextField(unique=True)),
                ("encrypted", models.TextField(null=True)),
                ("role", models.SmallIntegerField(choices=[(1, "Viewer"), (2, "Operator"), (3, "Admin")], default=2)),
                ("from_options", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="keys", to="access.environment"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    db.fields.IdField(db_collation="C", default=db.fields.new_id, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("actor", models.TextField()),
                ("verb", models.TextField()),
                ("summary", models.TextField()),
                ("reason", models.TextField()),
                ("links", models.JSONField()),
                (
                    "environment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="audit_entries",
                        to="access.environment",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["environment", "created_at"], name="audit_by_time")],
            },
        ),
    ]
