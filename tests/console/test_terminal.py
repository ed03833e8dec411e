"""`stepwell send` and `stepwell runs`, beside a running server."""

import csv
import json
from datetime import timedelta

from tests.support.server import stepwell


def test_send_list_show_replay_and_cancel(server, app):
    @app.function(retries=0)
    def work(ctx):
        if not app.seen:
            app.seen.append(ctx.event.data)
            raise ValueError("=1+1 \x1b[2J")
        ctx.step.sleep("nap", timedelta(hours=1))

    def run(*arguments):
        result = stepwell(*arguments, "--data-dir", server.data_dir)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    app.sync()
    failed = server.run_of(run("send", app.event(), '{"id": 1234567890123456789}'), "failed")
    assert app.seen == [{"id": 1234567890123456789}]
    table = run("runs", "list", "--app", app.id, "--status", "failed")
    assert failed["run_id"] in table
    assert "\x1b" not in table
    (row,) = csv.DictReader(run("runs", "list", "--app", app.id, "--format", "csv").splitlines())
    assert row["error_message"].startswith("'=1+1")
    assert json.loads(run("runs", "show", failed["run_id"], "--format", "json")) == failed
    assert "Function code" in run("runs", "show", failed["run_id"])

    replay_id = run("runs", "replay", failed["run_id"])
    server.run(replay_id, "sleeping")
    run("runs", "cancel", replay_id)
    assert server.get(f"runs/{replay_id}")["status"] == "cancelled"

    everything = ("runs", "replay", "--app", app.id, "--reason", "Mended")
    assert run(*everything, "--dry-run").splitlines() == [
        "2 runs matched: 1 to replay, 1 to skip.",
        "  1 skipped: Another run of its chain of replays is replayed in its place.",
        "Nothing was changed.",
    ]
    assert "Nothing was changed" in run("runs", "replay", failed["run_id"], "--dry-run")
    assert run(*everything).endswith("finished: 1 replayed, 1 skipped.")
    assert run("runs", "cancel", "--app", app.id).endswith("finished: 1 cancelled, 2 skipped.")
    edited = server.run(run("runs", "replay", failed["run_id"], "--payload", '{"id": 7}'), "sleeping")
    assert server.get(f"events/{edited['event_id']}")["data"] == {"id": 7}
    entry = next(entry for entry in server.get("audit")["items"] if entry["reason"] == "Mended")
    assert entry["actor"].startswith("Command line (")


def test_mistakes_are_named(server, data_dir):
    for arguments, cause in [
        (("runs", "show", "X", "--data-dir", server.data_dir), "There is no run with the id X in dev."),
        (("runs", "list", "--status", "faild", "--data-dir", server.data_dir), 'status: Unknown status "faild"'),
        (("runs", "show", "\udcff", "--data-dir", server.data_dir), "'\\udcff' is not valid UTF-8 text."),
        (("runs", "cancel", "--data-dir", server.data_dir), "filter: Give at least one"),
        (
            ("runs", "cancel", "--function", "", "--last", "1h", "--data-dir", server.data_dir),
            "function: This is empty",
        ),
        (("send", "a", "{", "--data-dir", server.data_dir), "The payload is not valid JSON"),
        (("runs", "list", "--data-dir", data_dir), "There is no Stepwell data"),
    ]:
        result = stepwell(*arguments)
        assert result.returncode == 1
        assert result.stderr.startswith(f"Error: {cause}")
