"""The one row of `console.stamp`. Every version reads it before migrating, so its columns must never change."""

from django.db import migrations

_CREATE = """
CREATE TABLE console_stamp (id bool PRIMARY KEY DEFAULT true CHECK (id), mode text, key_fingerprint text);
INSERT INTO console_stamp DEFAULT VALUES
"""


class Migration(migrations.Migration):
    dependencies = [("console", "0001_broker")]

    operations = [migrations.RunSQL([_CREATE], "DROP TABLE console_stamp")]
