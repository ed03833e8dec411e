"""Times a bulk cancel of sleeping runs, and queuing as many replays, each against bare SQL on the same tables."""

import argparse
import asyncio
import statistics
import threading
import time

import psycopg
from aiohttp import web

from console.postgres import database_url
from tests.support.directories import scratch_directory
from tests.support.server import Server, free_port
from tests.support.waiting import wait_for

SDK = {"x-inngest-sdk": "inngest-py:v0.5.19"}
# The least that each must write. Both are rolled back.
BARE = {
    "cancel": """
        UPDATE runs_run SET status = 'cancelled', ended_at = now() WHERE status = 'sleeping';
        UPDATE runs_attempt SET status = 'cancelled', ended_at = now() WHERE status = 'sleeping';
        DELETE FROM engine_job WHERE state = 'timed'
    """,
    "replay": """
        WITH new AS (
            INSERT INTO runs_run (id, environment_id, function_id, source, status, event_id, queued_at,
                                  replay_of_id, original_id)
            SELECT id || 'R', environment_id, function_id, source, 'queued', event_id, now(), id, id
            FROM runs_run WHERE status = 'cancelled' RETURNING id, function_id
        )
        INSERT INTO engine_job (run_id, step_key, function_id, action, state, due_at, rank, run_rank, generation, rules,
                                priority, attempt, losses, version, races, holds_slots)
        SELECT id, '', function_id, 'call', 'fresh', now(), now(), now(), 0, 0, 0, 0, 0, -1, false, false FROM new
    """,
}


async def answer(request: web.BaseRequest) -> web.Response:
    if request.query.get("fnId") == "nap":
        return web.json_response([{"id": "nap", "op": "Sleep", "name": "30d"}], status=206, headers=SDK)
    return web.json_response("done", headers=SDK)


def serve_app(port: int) -> None:
    async def serve() -> None:
        runner = web.ServerRunner(web.Server(answer, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port, backlog=4096).start()
        await asyncio.Event().wait()

    threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()


def time_bare(database: psycopg.Connection, verb: str) -> float:
    began = time.perf_counter()
    with database.transaction(force_rollback=True):
        database.execute(BARE[verb])
    seconds = time.perf_counter() - began
    database.execute("VACUUM ANALYZE")
    return seconds


def time_bulk(server: Server, verb: str, status: str, runs: int) -> tuple[float, list[float]]:
    """From the request to `finished`, and how long each run of another function took meanwhile."""
    others, finished = [], threading.Event()

    def run_others() -> None:
        while not finished.wait(0.1):
            began = time.perf_counter()
            server.run_of(server.send("other"), "completed")
            others.append(time.perf_counter() - began)

    (beside := threading.Thread(target=run_others)).start()
    began = time.perf_counter()
    body = {"action": verb, "filter": {"function": "nap", "status": status}}
    server.http.post("/api/bulk", json=body).raise_for_status()
    while (action := server.get("bulk")["items"][0])["state"] != "finished":
        time.sleep(0.1)
    seconds = time.perf_counter() - began
    finished.set()
    beside.join()
    assert action["done"] == runs, action
    return seconds, others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--thousands", type=int, default=50, help="of runs")
    runs, port = 1000 * parser.parse_args().thousands, free_port()
    serve_app(port)
    url = f"http://127.0.0.1:{port}/"
    functions = [
        {"id": key, "triggers": [{"event": key}], "steps": {"step": {"runtime": {"url": f"{url}?fnId={key}"}}}}
        for key in ("nap", "other")
    ]
    with (
        scratch_directory() as directory,
        Server("dev", "--data-dir", directory) as server,
        psycopg.connect(database_url(directory), autocommit=True) as database,
    ):
        server.http.post(
            "/fn/register", json={"appName": "bench", "url": url, "functions": functions}
        ).raise_for_status()
        for _ in range(runs // 1000):
            server.http.post("/e/bench", json=[{"name": "nap"}] * 1000).raise_for_status()
        asleep = "SELECT count(*), pg_sleep(1) FROM runs_run WHERE status = 'sleeping'"
        wait_for(lambda: database.execute(asleep).fetchone()[0] == runs, 600)
        # So that the replays are only queued, as the bare SQL's are.
        server.http.post("/api/functions/nap/pause").raise_for_status()
        for verb, status in (("cancel", "sleeping"), ("replay", "cancelled")):
            wait_for(lambda: not database.execute("SELECT FROM events_inbox LIMIT 1").fetchall(), 120)
            bare = time_bare(database, verb)
            seconds, others = time_bulk(server, verb, status, runs)
            print(f"{verb} {runs:,}: {seconds:.1f} s, bare SQL {bare:.1f} s, ratio {seconds / bare:.1f}.", end=" ")
            print(f"Another function's runs: median {statistics.median(others):.2f} s, slowest {max(others):.2f} s")


main()
