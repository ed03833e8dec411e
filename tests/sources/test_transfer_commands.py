"""`stepwell import` and `stepwell export`, between a server and a laptop that has no data yet."""

import gzip
import json
import signal
import stat
import subprocess

import psycopg

from console.postgres import database_url
from tests.support.server import STEPWELL, environment_without_settings, stepwell
from tests.support.waiting import wait_for


def test_a_run_of_the_server_opens_on_a_new_laptop(server, data_dir, tmp_path):
    report = {"id": "for-export", "app": "exported", "function": "backup", "status": "failed", "error": "disk full"}
    (run_id,) = server.http.post("/api/runs", json=report).json()["run_ids"]
    file, broken = tmp_path / "run.jsonl.gz", tmp_path / "broken.json"
    broken.write_text('{"id": 1,\n "function" "backup"}')

    written = stepwell("export", "--app", "exported", "--status", "failed", "-o", file, "--data-dir", server.data_dir)
    assert (written.returncode, written.stderr) == (0, f"Exported 1 run to {file}.\n")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    text = gzip.decompress(file.read_bytes()).decode()
    assert text == server.http.get(f"/api/runs/{run_id}/export").text

    at_home = stepwell("import", "-", "--data-dir", server.data_dir, input=text)
    assert at_home.stdout.startswith(f"Imported 1 run from 1 file: {server.url}/env/dev/runs/?imported=")
    assert run_id in server.http.get(at_home.stdout.split()[-1]).text

    # The laptop's own job of the same name and id is another run.
    namesake = json.dumps(report | {"error": "no disk"})
    read = stepwell("import", broken, "-", file, "--data-dir", data_dir, input=namesake)
    assert (read.returncode, read.stdout.startswith("Imported 2 runs from 2 files")) == (1, True)
    assert read.stderr.startswith(f"Error: {broken}: line 2, column 13: This is not valid JSON.")
    assert stepwell("export", run_id, "--data-dir", data_dir).stdout == text


def test_an_import_makes_no_environment_that_nothing_shows(server):
    refused = stepwell("import", "-", "--environment", "my laptop", "--data-dir", server.data_dir, input="{}")
    assert (refused.returncode, refused.stderr) == (
        1,
        'Error: There is no environment named "my laptop". Choose from dev.\n',
    )


def test_an_interrupted_import_says_that_it_is_partial(server, tmp_path):
    file = tmp_path / "run.json"
    file.write_text('{"id": "interrupted", "app": "stopped", "function": "backup", "status": "completed"}')
    command = [STEPWELL, "import", file, "--data-dir", server.data_dir]
    waiting = "SELECT pid FROM pg_locks WHERE relation = 'runs_importedrun'::regclass AND NOT granted"
    with psycopg.connect(database_url(server.data_dir)) as database:
        database.execute("LOCK runs_importedrun")
        process = subprocess.Popen(command, env=environment_without_settings(), stderr=subprocess.PIPE, text=True)
        wait_for(lambda: database.execute(waiting).fetchall())
        process.send_signal(signal.SIGTERM)
        _, said = process.communicate()
    assert process.returncode == 1
    assert said.startswith("Error: Stopped. Some runs may be missing or incomplete until you import the same files")
