from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("events", "0001_initial")]

    operations = [
        migrations.AddField("inboxitem", "event_name", models.TextField(db_default="")),
        migrations.AddField("inboxitem", "received_at", models.DateTimeField(null=True)),
        migrations.RunSQL(
            "UPDATE events_inbox SET (event_name, received_at) = (event.name, event.received_at)"
            " FROM events_event AS event WHERE event.id = event_id",
            migrations.RunSQL.noop,
        ),
    ]
