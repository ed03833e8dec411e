from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0009_all_steps")]

    operations = [
        # True for the items of earlier drafts, whose kin nobody looked for.
        migrations.AddField("bulkitem", "has_kin", models.BooleanField(db_default=True)),
        # Every item of a replay is written again, and longer. With room on its own page, that touches no index.
        migrations.RunSQL(
            "ALTER TABLE runs_bulkitem SET (fillfactor = 40)", "ALTER TABLE runs_bulkitem RESET (fillfactor)"
        ),
    ]
