"""Writes traces straight into a running server's tables, as a source other than the engine would."""

import json
from datetime import UTC, datetime, timedelta

import psycopg

from console.postgres import database_url
from db.fields import new_id


def span(key, started, ended, **columns):
    """An attempt. Its times are in seconds from the start of its run."""
    usual = {"name": key, "number": 1, "latest": True, "kind": "run", "status": "completed"}
    duration_ms = None if ended is None else 1000 * (ended - started)
    return {"step_key": key, "started_at": started, "ended_at": ended, "duration_ms": duration_ms, **usual, **columns}


class Traces:
    def __init__(self, data_dir):
        self._url = database_url(data_dir)
        self._origins = {}
        self.environment_id, app_id = self._execute(
            "INSERT INTO runs_app (environment_id, source, name, url, sdk, revision) "
            "SELECT id, 'json', %s, '', '', 0 FROM access_environment RETURNING environment_id, id",
            f"traces-{new_id()}",
        )
        (self._function_id,) = self._execute(
            "INSERT INTO runs_function (app_id, key, slug, name, triggers, config) "
            "VALUES (%s, 'traced', 'traced', 'Traced', '[]', '{}') RETURNING id",
            app_id,
        )

    def add_run(self, spans, status="completed", **columns):
        """Returns its id. The last of its spans ended just now."""
        run_id, length = new_id(), max((one["ended_at"] or one["started_at"] for one in spans), default=0)
        self._origins[run_id] = datetime.now(UTC) - timedelta(seconds=length)
        times = {"queued_at": 0, "started_at": 0, "ended_at": length if status in ("completed", "failed") else None}
        flags = {"incomplete": False, "is_edited": False, "is_sample": False}
        self._insert("runs_run", run_id, [{"id": run_id, "source": "json", "status": status} | times | flags | columns])
        self.add_spans(run_id, spans)
        return run_id

    def add_spans(self, run_id, spans):
        self._insert("runs_attempt", run_id, [{"run_id": run_id, **one} for one in spans])

    def _insert(self, table, run_id, rows):
        def stored(column, value):
            is_time = column.endswith("_at") and value is not None
            return (self._origins[run_id] + timedelta(seconds=value)).isoformat() if is_time else value

        owners = {"environment_id": self.environment_id, "function_id": self._function_id}
        text = json.dumps([owners | {column: stored(column, value) for column, value in row.items()} for row in rows])
        self._execute(f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s::json)", text)

    def _execute(self, statement, *values):
        with psycopg.connect(self._url) as connection:
            cursor = connection.execute(statement, values)
            return cursor.description and cursor.fetchone()
