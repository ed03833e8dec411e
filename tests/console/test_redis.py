"""Celery on a real Redis."""

import psycopg

from console import postgres
from console.celery import app as task_app
from insights.metrics.broker import count_waiting_tasks
from tests.support.redis import RedisServer
from tests.support.sdk import SdkApp
from tests.support.server import Server
from tests.support.waiting import wait_for


def test_bulk_actions_go_through_redis_and_outlast_its_absence(migrated_dir):
    users_own = {"CELERY_BROKER_URL": "memory://"}  # which Celery would prefer, given the chance
    with (
        RedisServer() as redis,
        Server("dev", "--data-dir", migrated_dir, "--broker-url", redis.url, **users_own) as server,
        SdkApp(server, signing_key=None) as app,
    ):
        app.function()(lambda ctx: ctx.step.sleep("long", 3_600_000))

        def cancel(run):
            answer = server.http.post("/api/bulk", json={"action": "cancel", "run_ids": [run["run_id"]]})
            return f"bulk/{answer.raise_for_status().json()['id']}"

        first, second = app.play("sleeping"), app.play("sleeping")
        cancel(first)
        server.run(first["run_id"], "cancelled")

        redis.stop()
        action = cancel(second)
        assert "once the broker is back" in server.log
        assert server.get(action)["state"] == "running"
        assert server.http.get("/health/ready").status_code == 200

        redis.start()
        wait_for(lambda: server.get(action)["state"] == "finished", 60)
        assert server.get(action)["done"] == 1
        assert redis.password not in server.output + str([process.cmdline() for process in server.processes()])
        with psycopg.connect(postgres.database_url(migrated_dir)) as database:
            assert database.execute("SELECT * FROM pgmq.meta").fetchall() == []


def test_the_tasks_that_wait_in_redis_are_counted(settings, monkeypatch):
    with RedisServer() as redis:
        settings.BROKER_URL = redis.url
        monkeypatch.setitem(task_app.conf, "broker_read_url", redis.url)
        assert count_waiting_tasks(patience=5) == 0
        with task_app.connection_for_read() as broker:
            task_app.send_task("console.celery.beat", connection=broker)
        assert count_waiting_tasks(patience=5) == 1
