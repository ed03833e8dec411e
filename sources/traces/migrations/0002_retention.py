from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("traces", "0001_initial"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="taskspan",
            index=models.Index(fields=["run"], name="task_span_by_run"),
        ),
    ]
