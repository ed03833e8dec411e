"""Each released format is backed up, restored, upgraded and run to its end by today's code."""

import psycopg
import pytest

from console.backups import write_backup
from console.postgres import database_url
from tests.support.server import Server, environment_without_settings, free_port, stepwell
from tests.support.waiting import wait_for
from tests.upgrades import data_sets
from tests.upgrades.shop import shop_app

FILES = sorted({data_sets.FORMATS / "1.jsonl", *data_sets.FORMATS.glob("*.jsonl")})
RUNS = "SELECT function_id, status, output FROM insights.function_runs ORDER BY function_id, queued_at"
ENDED_IN_CHARTS = """
SELECT sum(total) FROM (
    SELECT total FROM runs_rollup WHERE measure = 'ended' AND minutes = 1440
    UNION ALL SELECT total FROM runs_delta WHERE measure = 'ended'
) AS counts
"""


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_its_sleeping_and_waiting_runs_finish(file, empty_database, data_dir, tmp_path):
    old_url, port, backup = empty_database(), free_port(), tmp_path / "backup.zip"
    with shop_app(f"http://127.0.0.1:{port}") as app:
        app.serve()
        data_sets.load(file, old_url, app.url.removesuffix("/api/inngest"))
        write_backup(old_url, data_sets.SECRET_KEY, backup)
        # The server is not given the key, so it must find it in the data directory.
        with_key = environment_without_settings() | {"STEPWELL_SECRET_KEY": data_sets.SECRET_KEY}
        assert stepwell("restore", backup, "--data-dir", data_dir, env=with_key).stderr == ""

        with (
            Server("start", "--data-dir", data_dir, *data_sets.KEYS, port=port) as server,
            psycopg.connect(database_url(data_dir), autocommit=True) as database,
        ):
            server.send(app.event("paid"), {"order": 2, "cents": 250})
            server.send(app.event("withdrawn"), {"order": 3})
            wait_for(lambda: database.execute("SELECT FROM runs_run WHERE ended_at IS NOT NULL").rowcount == 7, 60)
            assert database.execute(RUNS).fetchall() == [
                ("fulfil", "completed", 100),
                ("fulfil", "completed", 250),
                ("fulfil", "cancelled", None),
                ("invite", "completed", ["welcome second", "remind second"]),
                ("reindex", "completed", {"page": 2**63 - 1}),
                ("remind", "completed", ["welcome first", "remind first"]),
                ("remind", "completed", ["welcome second", "remind second"]),
            ]
            assert sorted(app.seen) == ["remind first", "remind second"]  # no saved step ran again
            assert database.execute(ENDED_IN_CHARTS).fetchone() == (7,)
            assert "Traceback" not in server.output
