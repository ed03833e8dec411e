"""Imports and exports in the test's own process."""

from io import BytesIO

from django.db import connection

from access.audit import Actor
from runs.models import Run
from sources.files.importing import import_files
from sources.native.export import export_runs

_TABLES = ("runs_run", "runs_attempt", "events_event")


def try_import(environment, *contents, **options):
    files = [
        (f"file-{n}.json", BytesIO(one if isinstance(one, bytes) else one.encode()))
        for n, one in enumerate(contents, 1)
    ]
    return import_files(Actor(environment, "Test"), files, **options)


def imported(environment, *contents):
    result = try_import(environment, *contents)
    assert result.problems == [], result.problems
    return result


def exported(environment):
    return b"".join(line for _, line in export_runs(Run.objects.filter(environment=environment)))


def stored_rows(without=()):
    """Every column of every run, attempt and event, as text."""
    with connection.cursor() as cursor:
        return {
            table: cursor.execute(
                f"SELECT (to_jsonb(one) - %s::text[])::text FROM {table} AS one ORDER BY 1", [list(without)]
            ).fetchall()
            for table in _TABLES
        }


def forget_runs():
    """As if this were another machine."""
    with connection.cursor() as cursor:
        for table in (*_TABLES, "runs_outcome", "engine_job", "engine_wait", "events_inbox"):
            cursor.execute(f"DELETE FROM {table}")
