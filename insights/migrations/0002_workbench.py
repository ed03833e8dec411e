import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

import db.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0001_initial"),
        ("insights", "0001_views"),
    ]

    operations = [
        migrations.CreateModel(
            name="Cancellation",
            fields=[
                ("label", models.TextField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="PastQuery",
            fields=[
                (
                    "id",
                    db.fields.IdField(db_collation="C", default=db.fields.new_id, primary_key=True, serialize=False),
                ),
                ("owner", models.TextField()),
                ("sql", models.TextField()),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("summary", models.TextField()),
                ("result", models.BinaryField(null=True)),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="past_queries",
                        to="access.environment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SavedQuery",
            fields=[
                (
                    "id",
                    db.fields.IdField(db_collation="C", default=db.fields.new_id, primary_key=True, serialize=False),
                ),
                ("owner", models.TextField()),
                ("is_shared", models.BooleanField(default=False)),
                ("name", models.TextField()),
                ("sql", models.TextField()),
                ("chart", models.TextField(default="")),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="saved_queries",
                        to="access.environment",
                    ),
                ),
            ],
        ),
    ]
