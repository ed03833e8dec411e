"""Two indexes that only diagnoses read."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("engine", "0003_probe")]

    operations = [
        migrations.AddIndex(
            model_name="job",
            index=models.Index(condition=models.Q(("step_key", "slot:run")), fields=["slots"], name="job_run_slot"),
        ),
        migrations.AddIndex(
            model_name="wait",
            index=models.Index(
                condition=models.Q(("cancels", False), ("event_name__isnull", False)),
                fields=["environment", "event_name", "since"],
                name="wait_by_name",
            ),
        ),
    ]
