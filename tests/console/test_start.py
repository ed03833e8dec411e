"""`stepwell start`: alone on its own database, and as separate roles on an outside one."""

import json
import signal
import subprocess
import threading

import httpx
import inngest
import psycopg
import pytest
from click.testing import CliRunner

from console.cli import main
from console.cli.titles import without_secrets
from console.postgres import EmbeddedPostgres
from tests.support.sdk import SdkApp
from tests.support.server import SIGNING_KEY, STEPWELL, Server, environment_without_settings, free_port, stepwell
from tests.support.waiting import wait_for

KEYS = ("--event-key", "test", "--signing-key", SIGNING_KEY)
SECRET = {"STEPWELL_SECRET_KEY": "the-same-on-every-machine"}


def rows(url, statement):
    with psycopg.connect(url) as database:
        return database.execute(statement).fetchall()


def test_it_is_closed_logs_json_and_is_found_by_terminal_commands(migrated_dir):
    with Server(STEPWELL, "start", "--data-dir", migrated_dir, *KEYS, program="nohup") as server, SdkApp(server) as app:
        server.process.send_signal(signal.SIGHUP)  # its terminal has closed
        assert server.http.get("/health").json() == {"ready": True, "waiting_for": []}
        assert server.http.post("/e/guess", json={"name": "hello"}).status_code == 401
        assert server.http.get("/api/runs").status_code == 401
        assert "/welcome/" in server.output
        assert "/welcome/" not in server.log
        assert SIGNING_KEY not in str([process.cmdline() for process in server.processes()])

        app.function()(lambda ctx: app.note(ctx, "ran"))
        assert app.sync()["ok"]
        assert stepwell("send", app.event(), "--data-dir", migrated_dir).returncode == 0
        wait_for(lambda: app.seen == ["ran"])

        examined = stepwell("doctor", "--data-dir", migrated_dir)
        assert examined.returncode == 0, examined.stdout + examined.stderr
        assert f"{app.id} (production) answers" in examined.stdout
        assert "1 engine running" in examined.stdout
        assert '"ERROR"' not in server.log

        server.role("worker").kill()
        wait_for(lambda: "The worker process stopped with status -9" in server.log)
        entries = [json.loads(line) for line in server.log.splitlines()]
        assert {("supervisor", "postgres"), ("supervisor", "console.supervision.supervisor")} <= {
            (entry["role"], entry["logger"]) for entry in entries
        }
    assert "`stepwell start` has used" in stepwell("seed", "--data-dir", migrated_dir).stderr


def test_separate_roles_share_a_database_and_a_stop_lets_calls_finish(migrated_dir):
    with EmbeddedPostgres(migrated_dir) as outside:
        common = ("start", "--data-dir", migrated_dir / "own", "--database-url", outside.url)
        health_port, release = free_port(), threading.Event()
        with Server(*common, "--role", "web", *KEYS, **SECRET) as web, SdkApp(web) as app:
            named = "SELECT FROM pg_stat_activity WHERE application_name LIKE 'stepwell web %'"
            wait_for(lambda: rows(outside.url, named))  # before any request, or `doctor` would miss an idle one
            # A balancer keeps a web process that can store events, whatever else is missing.
            assert web.http.get("/health/ready").status_code == 200
            whole = web.http.get("/health")
            assert (whole.status_code, whole.json()["waiting_for"]) == (503, ["engine", "worker"])
            assert whole.headers["Retry-After"] == "1"

            @app.function(retries=0)
            def pay(ctx):
                def charge():
                    app.seen.append("charging")
                    release.wait(60)
                    return app.client.send_sync(inngest.Event(name="charged"))

                ctx.step.run("charge", charge)
                app.note(ctx, "receipt")

            with Server(*common, "--role", "engine", "--health-port", health_port, **SECRET) as engine:
                assert httpx.get(f"http://127.0.0.1:{health_port}/health/ready", trust_env=False).json()["ready"]
                assert outside.url.split(":")[2].split("@")[0] not in str(engine.role("engine").cmdline())
                app.send()  # with the keys that only the web role was given
                wait_for(lambda: app.seen == ["charging"])

                for server in (web, engine):
                    server.process.send_signal(signal.SIGTERM)
                wait_for(lambda: web.http.get("/health/ready").json().get("stopping"))
                with pytest.raises(subprocess.TimeoutExpired):
                    web.process.wait(4)  # past its time to leave a balancer
                release.set()
                assert (engine.process.wait(30), web.process.wait(30)) == (0, 0)

            assert app.seen == ["charging"]
            assert rows(outside.url, "SELECT name, status FROM runs_attempt") == [("charge", "completed")]
            assert rows(outside.url, "SELECT count(*) FROM events_event WHERE name = 'charged'") == [(1,)]

            with Server(*common, "--role", "engine", **SECRET):
                wait_for(lambda: rows(outside.url, "SELECT status FROM runs_run") == [("completed",)])
                assert app.seen == ["charging", "receipt"]
                app.stop()
                variables = environment_without_settings() | SECRET
                examined = stepwell("doctor", "--database-url", outside.url, env=variables)
        problems = [line for line in examined.stdout.splitlines() if line.startswith("problem")]
        assert examined.returncode == 1
        for expected in ("`stepwell start --role web`", "`stepwell start --role worker`", "check that it is running"):
            assert sum(expected in line for line in problems) == 1, examined.stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--database-url", "postgresql:///x"], "set STEPWELL_SECRET_KEY"),
        (["--base-url", "stepwell.example.com"], "a scheme and a host"),
        (["--base-url", "https://example.com/stepwell"], "with no path"),
        (["--broker-url", "kafka://user:hidden@host"], "such as redis://"),
        (["--trusted-proxy", "proxy"], "--trusted-proxy"),
        (["--stop-timeout", "-1"], "seconds from 0"),
        (["--role", "beat"], "'web', 'engine', 'worker'"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    result = CliRunner().invoke(main, ["start", *options], env={"STEPWELL_SECRET_KEY": None})
    assert result.exit_code in (1, 2)
    assert cause in result.stderr
    assert "hidden" not in result.stderr


def test_no_way_of_giving_a_secret_leaves_it_in_the_process_list():
    given = "--database-url postgresql:///x --signing-key=ab -uhttp://a:b@app -u http://app?token=c -u http://app"
    assert " ".join(without_secrets(given.split())) == (
        "--database-url *** --signing-key=*** -uhttp://*** -u http://*** -u http://app"
    )
