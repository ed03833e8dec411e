"""`stepwell import` and `stepwell export`, between a server and a laptop that has no data yet."""

import gzip
import stat

from tests.support.server import stepwell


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

    read = stepwell("import", broken, file, "--data-dir", data_dir)
    assert (read.returncode, read.stdout.startswith("Imported 1 run from 1 file")) == (1, True)
    assert read.stderr.startswith(f"Error: {broken}: line 2, column 13: This is not valid JSON.")
    assert stepwell("export", run_id, "--data-dir", data_dir).stdout == text
