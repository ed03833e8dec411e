from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0005_retention"),
        ("traces", "0001_initial"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="taskspan",
            index=models.Index(fields=["run"], name="task_span_by_run"),
        ),
    ]
