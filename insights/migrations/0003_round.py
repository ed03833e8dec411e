"""PostgreSQL rounds only `numeric` to a number of places, and durations and percentiles are `double precision`."""

from django.db import migrations

# Without the second, a bigint would go to the first and lose digits. A cast through text keeps all of a float's.
_FUNCTIONS = """
CREATE FUNCTION insights.round(value double precision, places int) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN pg_catalog.round(value::text::numeric, places);

CREATE FUNCTION insights.round(value bigint, places int) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN pg_catalog.round(value::numeric, places);

GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA insights TO PUBLIC
"""
_DROP = "DROP FUNCTION insights.round(double precision, int), insights.round(bigint, int)"


class Migration(migrations.Migration):
    dependencies = [("insights", "0002_workbench")]

    operations = [migrations.RunSQL([_FUNCTIONS], _DROP)]
