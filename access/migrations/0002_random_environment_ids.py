from django.db import migrations

# The ids of other sources' runs follow from their environment's id. If every installation counted from 1, job 17 of one
# and job 17 of another would be the same run once both were exported to a third.
START_ANYWHERE = "SELECT setval(pg_get_serial_sequence('access_environment', 'id'), 1000 + (random() * 1e9)::int)"


class Migration(migrations.Migration):
    dependencies = [("access", "0001_initial")]
    operations = [migrations.RunSQL(START_ANYWHERE, migrations.RunSQL.noop)]
