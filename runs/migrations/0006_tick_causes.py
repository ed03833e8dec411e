from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("events", "0001_initial"),
        ("runs", "0005_totals"),
    ]

    operations = [
        migrations.AddField(
            model_name="tick",
            name="noted_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="tick",
            name="state",
            field=models.TextField(
                choices=[
                    ("fired", "Fired"),
                    ("late", "Late"),
                    ("missed", "Missed"),
                    ("backfilled", "Backfilled"),
                    ("paused", "Paused"),
                    ("removed", "Removed"),
                ]
            ),
        ),
        migrations.AddIndex(
            model_name="tick",
            index=models.Index(
                condition=models.Q(("state__in", ("missed", "removed"))),
                fields=["function", "noted_at"],
                name="tick_not_run",
            ),
        ),
    ]
