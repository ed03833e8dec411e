"""Times each page and API list over HTTP on a small and a large sample history."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from bench.report import Options, Row, medians, parser_for, print_table, seconds_of
from bench.stage import seeded_stage
from tests.support.server import Server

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
/env/dev/attention/
{function}why/
{cron}why/
{cron}ticks/
{app}
{app}why/
/env/dev/runs/{failed}/
/env/dev/runs/{waiting}/
/env/dev/alerts/
/env/dev/bulk/
/env/dev/insights/
/env/dev/insights/seen/
/env/dev/settings/storage/
/env/dev/settings/audit/
/metrics
/api/attention
/api/runs/{waiting}
/api/events/{event}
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
    found = {"run": run["run_id"], "event": run["event_id"], "user": data["user_id"], "order": data["order_id"]}
    group = server.get("errors", error_class="network")["items"][0]["error_group"]
    found |= {status: server.get("runs", status=status)["items"][-1]["run_id"] for status in ("failed", "waiting")}
    found["function"] = first_link(server, "functions", "function=process-payment")
    found["cron"] = first_link(server, "functions", "function=daily-report")
    return {"old_hour": old_hour, "group": group, "app": first_link(server, "apps"), **found}


def first_link(server: Server, folder: str, query: str = "") -> str:
    return re.findall(rf"/env/dev/{folder}/\d+/", server.http.get(f"/env/dev/{folder}/?{query}").text)[0]


def time_page(server: Server, url: str) -> float:
    return 1000 * seconds_of(lambda: server.http.get(url).raise_for_status())


def history_sizes(options: Options) -> tuple[int, int]:
    """A history of under 2,000 runs may lack what `names_in` looks for."""
    return options.sized(20_000, least=2_000), options.sized(2_000_000, least=4_000)


def each_page(options: Options, only: str = "") -> Iterator[Row]:
    few, many = history_sizes(options)
    with seeded_stage(few, options.keep) as small, seeded_stage(many, options.keep) as large:
        histories = [(server, names_in(server)) for server in (small, large)]
        for page in (page for page in PAGES.split() if only in page):
            timers = [partial(time_page, server, page.format(**names)) for server, names in histories]
            small_ms, large_ms = medians(2 * options.rounds + 1, *timers)
            yield Row(f"`{page}` at {many:,} runs", large_ms, "ms", small_ms, f"ms at {few:,}", most=2)


def summary(options: Options) -> Iterator[Row]:
    """Every address that misses the target, and three that stand for the rest."""
    rows = list(each_page(options))
    yield from (row for row in rows if row.is_missed)
    if met := sorted((row for row in rows if not row.is_missed), key=lambda row: row.figure):
        steepest = max(met, key=lambda row: row.judged)
        for which, row in (("median", met[len(met) // 2]), ("slowest", met[-1]), ("steepest", steepest)):
            yield replace(row, measure=f"The {which} of {len(met)} addresses that meet it: {row.measure}")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--only", default="", help="time only the addresses that contain this")
    arguments = parser.parse_args()
    print_table({"pages": partial(each_page, only=arguments.only)}, arguments)


if __name__ == "__main__":
    main()
