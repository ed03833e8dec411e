import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models

# Until now an environment had one signing key at most, from an option.
KEEP_SIGNING = "UPDATE access_key SET chosen_at = created_at WHERE kind = 'signing' AND chosen_at IS NULL"
NAME_KEYS = "UPDATE access_key SET name = '--' || kind || '-key' WHERE from_options AND name = ''"


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0003_users"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="PasswordAttempt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("username", models.TextField()),
                ("source", models.TextField()),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.AddField(
            model_name="key",
            name="created_by",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="key",
            name="revoked_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="setuplink",
            name="user",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=django.contrib.postgres.indexes.GinIndex(
                fields=["links"], name="audit_by_link", opclasses=["jsonb_path_ops"]
            ),
        ),
        migrations.RunSQL([KEEP_SIGNING, NAME_KEYS], migrations.RunSQL.noop),
    ]
