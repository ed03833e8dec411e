"""Times each page and API list over HTTP on a small and a large sample history."""

import argparse
import re
import statistics
import subprocess
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.directories import scratch_directory
from tests.support.server import STEPWELL, Server

SIZES = (20_000, 2_000_000)
# Names in braces are looked up in each history.
PAGES = """
/env/dev/
/env/dev/?last=1h
/env/dev/?last=7d
/env/dev/?last=30d
/env/dev/?last=30d&app=example-warehouse
/env/dev/?{old_hour}
/env/dev/functions/
/env/dev/functions/?last=30d
{function}
{function}?last=30d
{function}runs/
/env/dev/runs/
/env/dev/runs/?last=30d
/env/dev/runs/?status=failed
/env/dev/runs/?status=sleeping
/env/dev/runs/?status=retrying
/env/dev/runs/?sort=oldest
/env/dev/runs/?sort=slowest
/env/dev/runs/?sort=slowest&last=1h
/env/dev/runs/?sort=slowest&function=process-payment&last=30d
/env/dev/runs/?function=daily-report
/env/dev/runs/?function=sign-up&status=failed&last=30d
/env/dev/runs/?app=example-warehouse&time=started&{old_hour}
/env/dev/runs/?app=example-warehouse&time=step&{old_hour}
/env/dev/runs/?time=step&min_step_duration=2s
/env/dev/runs/?function=process-payment&step=charge-card&time=step&min_step_duration=1s&last=30d
/env/dev/runs/?function=process-payment&min_active=1s
/env/dev/runs/?step=no-such-step&last=30d
/env/dev/runs/?min_step_duration=5m&last=30d
/env/dev/runs/?min_duration=1h
/env/dev/runs/?min_duration=900d&last=30d
/env/dev/runs/?backlog=true
/env/dev/runs/?source=temporal&last=30d
/env/dev/runs/?error=503&last=30d
/env/dev/runs/?error=no+such+error
/env/dev/runs/?error=no+such+error&last=30d
/env/dev/runs/?q=user_id+%3D+{user}&last=all
/env/dev/runs/?q=kettle
/env/dev/runs/?q=no-such-value&last=all
/env/dev/runs/{run}/
/env/dev/errors/
/env/dev/errors/?last=30d
/env/dev/errors/?last=30d&sort=unrecovered&error_class=network
/env/dev/errors/{group}/?last=30d
/env/dev/errors/ledger/?last=24h
/env/dev/errors/ledger/?last=30d
/env/dev/runs/?error_group={group}&last=30d
/env/dev/runs/?error_group={group}&recovery=unrecovered&last=30d
/env/dev/runs/?recovery=unrecovered&last=30d
/env/dev/runs/?recovery=recovered&last=30d
/env/dev/events/
/env/dev/events/?name=order/placed&last=30d
/env/dev/events/?q={order}&last=all
/env/dev/events/names/?last=30d
/env/dev/events/{event}/
/env/dev/search/?q={order}
/env/dev/search/?q={user}
/env/dev/search/?q=kettle
/env/dev/apps/
/api/functions?last=24h
/api/functions
/api/runs
/api/runs?status=failed&last=2h
/api/errors
/api/events
"""


def names_in(server: Server) -> dict[str, str]:
    week_ago = datetime.now(UTC).replace(minute=0) - timedelta(days=7)
    old_hour = f"since={week_ago:%Y-%m-%dT%H:%M}Z&until={week_ago + timedelta(hours=1):%Y-%m-%dT%H:%M}Z"
    run = server.get("runs", function="process-payment", status="completed", until=week_ago.isoformat())["items"][0]
    data = server.get(f"events/{run['event_id']}")["data"]
    listed = server.http.get("/env/dev/functions/?function=process-payment").text
    function = re.findall(r"/env/dev/functions/\d+/", listed)[0]
    found = {"run": run["run_id"], "event": run["event_id"], "user": data["user_id"], "order": data["order_id"]}
    group = server.get("errors", error_class="network")["items"][0]["error_group"]
    return {"old_hour": old_hour, "group": group, "function": function, **found}


def time_page(server: Server, url: str) -> float:
    began = time.perf_counter()
    server.http.get(url).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="seed into this folder, or use what an earlier run left there")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="time only the addresses that contain this")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = arguments.keep or stack.enter_context(scratch_directory())
        for size in SIZES:
            if not (folder / str(size)).exists():
                subprocess.run([STEPWELL, "seed", "--runs", str(size), "--data-dir", folder / str(size)], check=True)
        servers = [stack.enter_context(Server("dev", "--data-dir", folder / str(size))) for size in SIZES]
        names = [names_in(server) for server in servers]
        print(*(f"{size:>10,}" for size in SIZES), "  Ratio  Median milliseconds")
        for page in (page for page in PAGES.split() if arguments.only in page):
            pairs = [(server, page.format(**own)) for server, own in zip(servers, names, strict=True)]
            # In turns, so that whatever else the machine does falls on both.
            rounds = [[time_page(*pair) for pair in pairs] for _ in range(arguments.rounds)]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            print(f"{small:10.0f} {large:10.0f} {large / small:7.1f}  {page}", flush=True)


main()
