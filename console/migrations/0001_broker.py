"""Celery's queue, in plain SQL that a database's owner can run without the pgmq extension."""

from typing import Any

from django.db import migrations


def install(_apps: Any, editor: Any) -> None:
    from pgmq.install import get_embedded_install_sql

    with editor.connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass('pgmq.meta')")
        if cursor.fetchone()[0] is None:  # the script fails where it has already run
            cursor.execute(get_embedded_install_sql())


class Migration(migrations.Migration):
    operations = [migrations.RunPython(install, migrations.RunPython.noop)]
