from collections import Counter

from tests.support.sdk import SdkApp
from tests.support.server import Server
from tests.support.waiting import wait_for


def test_a_worker_killed_midway_replays_no_run_twice_and_misses_none(migrated_dir):
    with Server("dev", "--data-dir", migrated_dir) as server, SdkApp(server, signing_key=None) as app:
        app.function(fn_id="note")(lambda ctx: app.seen.append(ctx.event.data["n"]))
        app.sync()
        server.http.post("/e/test", json=[{"name": app.event(), "data": {"n": n}} for n in range(40)])
        wait_for(lambda: len(server.get("runs", status="completed")["items"]) == 40)
        body = {"action": "replay", "filter": {"status": "completed"}, "rate": 600}
        url = f"bulk/{server.http.post('/api/bulk', json=body).json()['id']}"
        wait_for(lambda: server.get(url)["done"] > 1)
        server.role("worker").kill()
        assert server.get(url)["state"] == "running"
        wait_for(lambda: server.get(url)["replays"]["completed"] == 40, 90)
        assert Counter(app.seen) == dict.fromkeys(range(40), 2)
