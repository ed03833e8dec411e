import django.db.models.deletion
from django.db import migrations, models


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
    ]
