"""Stepwell works from its wheel, away from the checkout."""

import subprocess
import sys
from pathlib import Path

from django.core.management import call_command

from tests.support.server import Server, environment_without_settings
from tests.support.waiting import wait_for

CHECKOUT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def test_the_wheel_carries_everything(tmp_path, data_dir):
    subprocess.run([UV, "build", "--quiet", "--out-dir", tmp_path, CHECKOUT], check=True)
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, tmp_path / "venv"], check=True)
    subprocess.run(
        [UV, "pip", "install", "--quiet", "--python", tmp_path / "venv", *tmp_path.glob("*.whl")], check=True
    )
    program = tmp_path / "venv/bin/stepwell"
    seeding = [program, "seed", "--runs", "100", "--data-dir", data_dir]  # so that the demo need not add thousands
    subprocess.run(seeding, env=environment_without_settings(), cwd=tmp_path, check=True)
    with Server("demo", "--data-dir", data_dir, program=program, cwd=tmp_path) as server:
        run_id = wait_for(lambda: server.get("runs", status="completed")["items"])[0]["run_id"]
        assert "Replay" in server.http.get(f"/env/dev/runs/{run_id}/").text
        for file in ("css/tokens.css", "js/main.js", "django_htmx/htmx-2.min.js", "django_ace/ace/ace.js"):
            assert server.http.get(f"/static/{file}").status_code == 200
        assert server.http.post("/api/insights", json={"sql": "SELECT 1"}).json()["rows"] == [[1]]


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run")
