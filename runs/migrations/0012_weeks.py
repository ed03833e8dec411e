"""Rollups are also kept by the week, so that a month's totals are a third as many rows."""

from django.db import migrations

_ADD_UP_DAYS = """
INSERT INTO runs_rollup (environment_id, measure, minutes, start, owner, name, total, histogram)
SELECT environment_id, measure, 10080, date_bin('7 days', start, '0001-01-01 00:00+00'), owner, name,
       CASE measure WHEN 'backlog' THEN max(total) ELSE sum(total) END, string_agg(histogram, '')
FROM runs_rollup WHERE minutes = 1440
GROUP BY 1, 2, 4, 5, 6 ORDER BY 1, 2, 4, 5, 6
"""


class Migration(migrations.Migration):
    dependencies = [("runs", "0011_failure_search")]

    operations = [migrations.RunSQL([_ADD_UP_DAYS], "DELETE FROM runs_rollup WHERE minutes = 10080")]
