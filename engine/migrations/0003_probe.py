import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("engine", "0002_queue_storage"),
        ("runs", "0004_failures"),
    ]

    operations = [
        migrations.CreateModel(
            name="Probe",
            fields=[
                (
                    "app",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="probe",
                        serialize=False,
                        to="runs.app",
                    ),
                ),
                ("url", models.TextField(default="")),
                ("revision", models.IntegerField(default=0)),
                (
                    "cause",
                    models.TextField(
                        choices=[
                            ("unreachable", "Unreachable"),
                            ("wrong_path", "Wrong Path"),
                            ("key_mismatch", "Key Mismatch"),
                            ("app_in_production_mode", "App In Production"),
                            ("app_in_dev_mode", "App In Dev"),
                            ("another_app", "Another App"),
                            ("functions_gone", "Functions Gone"),
                            ("functions_added", "Functions Added"),
                        ],
                        default="",
                    ),
                ),
                ("problem", models.TextField(default="")),
                ("advice", models.TextField(default="")),
                ("since", models.DateTimeField(null=True)),
                ("checked_at", models.DateTimeField(null=True)),
                ("began_at", models.DateTimeField(null=True)),
                ("is_wanted", models.BooleanField(default=False)),
            ],
        ),
    ]
