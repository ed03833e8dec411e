"""The database of a running production server, as plain text: one file in `formats/` for each released format.

`python -m tests.upgrades.data_sets N` writes `formats/N.jsonl` with today's code. Never rewrite a released one.
Its first line says which migrations had been applied, and each other line is a row with its table.
"""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psycopg

from console.postgres import EmbeddedPostgres
from tests.support.directories import scratch_directory
from tests.support.server import SIGNING_KEY, Server, environment_without_settings, free_port
from tests.support.waiting import wait_for
from tests.upgrades.shop import shop_app

FORMATS = Path(__file__).with_name("formats")
SECRET_KEY = "the-data-sets-secret-key"
KEYS = ("--signing-key", SIGNING_KEY, "--event-key", "test")
_APP_ORIGIN = "http://shop.invalid"
_AGE = timedelta(days=2)  # so that its sleeps are over and its waits are not

# Migrating fills Django's own tables, and a heartbeat names a machine.
_TABLES = """
SELECT tablename FROM pg_tables
WHERE schemaname = 'public' AND tablename !~ '^django_|^auth_permission$|heartbeat$' ORDER BY 1
"""
_TIMES = """
SELECT array_agg(column_name::text) FROM information_schema.columns
WHERE table_schema = 'public' AND table_name = %s AND udt_name IN ('timestamptz', 'date')
"""
_WRITABLE = """
SELECT string_agg(quote_ident(column_name), ', ') FROM information_schema.columns
WHERE table_schema = 'public' AND table_name = %s AND is_generated = 'NEVER'
"""
_SEQUENCES = "SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = 'public' AND last_value > 0"
_MIGRATE = """
import json, sys
from console.startup import django_as_is
with django_as_is(sys.argv[1]):
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor
    executor, applied = MigrationExecutor(connection), [tuple(name) for name in json.loads(sys.argv[2])]
    executor.migrate(applied, [(executor.loader.graph.nodes[name], False) for name in applied])
"""


def statuses(database):
    rows = "SELECT f.key, r.status FROM runs_run r JOIN runs_function f ON f.id = function_id ORDER BY 1, queued_at"
    return database.execute(rows).fetchall()


def make(file):
    port = free_port()
    with (
        scratch_directory() as directory,
        EmbeddedPostgres(directory) as postgres,
        psycopg.connect(postgres.url, autocommit=True) as database,
        shop_app(f"http://127.0.0.1:{port}") as app,
    ):
        options = ("--data-dir", directory / "server", "--database-url", postgres.url, *KEYS)
        with Server("start", *options, port=port, STEPWELL_SECRET_KEY=SECRET_KEY) as server:
            app.serve()
            assert httpx.put(app.url, trust_env=False).json()["ok"]
            for name, data in [
                ("signed-up", {"user": "first"}),
                ("invited", {"user": "second"}),
                ("edited", {"page": 2**63 - 1}),
                *(("ordered", {"order": order}) for order in (1, 2, 3)),
            ]:
                server.send(app.event(name), data, id=f"{name}-{next(iter(data.values()))}")
            at_rest = ["waiting"] * 4 + ["sleeping"] * 2
            wait_for(lambda: [status for _, status in statuses(database)] == at_rest, 60)
            wait_for(lambda: database.execute("SELECT FROM runs_rollup WHERE measure = 'events'").rowcount, 60)
            server.send(app.event("paid"), {"order": 1, "cents": 100})
            wait_for(lambda: statuses(database)[0] == ("fulfil", "completed"), 60)
        text = _dump(database).replace(app.url.removesuffix("/api/inngest"), _APP_ORIGIN)
    assert not re.search(rf"127\.0\.0\.1|{directory}|{sys.prefix}", text)
    file.write_text(text)


def _dump(database):
    about = {
        "made_at": datetime.now(UTC).isoformat(),
        "migrations": database.execute("SELECT app, name FROM django_migrations ORDER BY id").fetchall(),
        "sequences": dict(database.execute(f"{_SEQUENCES} AND sequencename !~ '^django_|^auth_permission_'")),
    }
    lines = [json.dumps(about)]
    for (table,) in database.execute(_TABLES).fetchall():
        lines += [f'["{table}", {row}]' for (row,) in database.execute(f"SELECT to_json(one)::text FROM {table} one")]
    return "\n".join(lines) + "\n"


def load(file, database_url, app_origin):
    """Into an empty database, as if its server had stopped two or three days ago."""
    first, *lines = file.read_text().replace(_APP_ORIGIN, app_origin).splitlines()
    about, tables = json.loads(first), {}
    for table, row in map(json.loads, lines):
        tables.setdefault(table, []).append(row)
    migrate = [sys.executable, "-c", _MIGRATE, database_url, json.dumps(about["migrations"])]
    subprocess.run(migrate, env=environment_without_settings(), check=True)
    # Whole days, so that the charts' periods stay aligned.
    shift = timedelta(days=(datetime.now(UTC) - _AGE - datetime.fromisoformat(about["made_at"])).days)
    with psycopg.connect(database_url) as database:
        database.execute("SET LOCAL session_replication_role = replica")  # what triggers wrote is in the file
        for table, rows in tables.items():
            times = database.execute(_TIMES, [table]).fetchone()[0] or ()
            for row in rows:
                row |= {name: str(datetime.fromisoformat(row[name]) + shift) for name in times if row[name]}
                if "ts" in row:
                    row["ts"] += shift // timedelta(milliseconds=1)
            database.execute(f"DELETE FROM {table}")
            (columns,) = database.execute(_WRITABLE, [table]).fetchone()
            source = f"json_populate_recordset(NULL::{table}, %s::json)"
            insert = f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {source}"
            database.execute(insert, [json.dumps(rows)])
        for sequence in about["sequences"].items():
            database.execute("SELECT setval(%s, %s)", sequence)


if __name__ == "__main__":
    make(FORMATS / f"{int(sys.argv[1])}.jsonl")
