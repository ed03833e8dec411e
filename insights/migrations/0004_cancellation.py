from django.db import migrations, models
from django.db.models.functions import Now


class Migration(migrations.Migration):
    dependencies = [("insights", "0003_round")]

    operations = [
        migrations.CreateModel(
            name="Cancellation",
            fields=[
                ("label", models.TextField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_default=Now())),
            ],
        ),
    ]
