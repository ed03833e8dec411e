import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="sync",
            name="request_id",
        ),
        migrations.AddField(
            model_name="sync",
            name="count",
            field=models.IntegerField(default=1),
        ),
        migrations.AddField(
            model_name="sync",
            name="is_removal",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="sync",
            name="request_ids",
            field=models.JSONField(default=list),
        ),
        migrations.AlterField(
            model_name="sync",
            name="checked_at",
            field=models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
        ),
        migrations.AlterField(
            model_name="sync",
            name="created_at",
            field=models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
        ),
    ]
