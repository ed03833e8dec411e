"""Tries each stated limit on a real server, under caps on time and memory. Prints the table of docs/limits.md."""

import argparse
import re
import sys
from collections.abc import Iterator

from bench.limits.meter import Cost, Meter
from bench.limits.table import LIMITS, Limit
from bench.limits.user import Refused, User
from tests.support.directories import scratch_directory
from tests.support.server import SIGNING_KEY, Server
from tests.support.upstream import Upstream

MOST_SECONDS, MOST_CPU_SECONDS, MOST_MB = 60, 20, 1_500
MOST_RISE_TO_REFUSE_MB = 200
# Between two sizes, cost may grow this much faster than the size does, beyond what the server's upkeep can explain.
SLACK, NOISE_SECONDS = 2, 0.5

HEADING = """\
| Limit | Usual size | Limit | Usual | 10 times | At the limit | By the clock | Memory | Just past | Far past | Memory |
|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|"""


def attempt(user: User, meter: Meter, limit: Limit, size: int) -> tuple[Cost, str | None]:
    """With what went wrong, if anything did."""
    problem = "it was not refused" if size > limit.most else None
    with meter.measure() as cost:
        try:
            limit.trial(user, size)
        except Refused as refusal:
            is_right = size > limit.most and limit.words in str(refusal)
            problem = None if is_right else f"it was refused with: {str(refusal)[:300]}"
        except Exception as error:
            problem = repr(error)[:300]
    return cost, problem


def broken_caps(limit: Limit, costs: list[Cost]) -> Iterator[tuple[int, str]]:
    sizes = limit.sizes
    for place, (size, cost) in enumerate(zip(sizes, costs, strict=True)):
        if cost.seconds > MOST_SECONDS or cost.cpu_seconds > MOST_CPU_SECONDS:
            yield size, f"it took {cost.seconds:.1f} s, and {cost.cpu_seconds:.1f} s of processor time"
        if cost.peak_mb > MOST_MB:
            yield size, f"the server held {cost.peak_mb:,.0f} MB"
        if size > limit.most:
            if cost.cpu_seconds > SLACK * costs[2].cpu_seconds + NOISE_SECONDS:
                yield size, "refusing took much longer than working at the limit"
            if cost.rise_mb > max(MOST_RISE_TO_REFUSE_MB, SLACK * costs[2].rise_mb):
                yield size, f"refusing took {cost.rise_mb:,.0f} MB"
        elif place:
            in_proportion = max(costs[place - 1].cpu_seconds, 0.01) * size / sizes[place - 1]
            if cost.cpu_seconds > SLACK * in_proportion + NOISE_SECONDS:
                yield size, "the cost grew faster than the size"


def row(limit: Limit, costs: list[Cost]) -> str:
    usual, tenfold, at, past, far = costs
    cells = [
        *(limit.what, limit.label(limit.usual), limit.label(limit.most)),
        *(f"{seconds:.2f}" for seconds in (usual.cpu_seconds, tenfold.cpu_seconds, at.cpu_seconds, at.seconds)),
        *(f"{at.rise_mb:.0f}", f"{past.cpu_seconds:.2f}", f"{far.cpu_seconds:.2f}"),
        f"{max(past.rise_mb, far.rise_mb):.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def try_limits(user: User, meter: Meter, limits: list[Limit]) -> Iterator[str]:
    """Prints the table, and gives what was wrong."""
    print(HEADING)
    peak_mb = 0.0
    for limit in limits:
        attempt(user, meter, limit, limit.usual)  # loads whatever it needs
        costs, problems = zip(*(attempt(user, meter, limit, size) for size in limit.sizes), strict=True)
        print(row(limit, list(costs)), flush=True)
        peak_mb = max(peak_mb, *(cost.peak_mb for cost in costs))
        for size, problem in (*zip(limit.sizes, problems, strict=True), *broken_caps(limit, list(costs))):
            if problem:
                yield f"{limit.what}, at {size:,}: {problem}"
    print(f"\nThe server held {peak_mb:,.0f} MB at most.")
    assert user.run(lambda _: (200, "done"))["output"] == "done"
    if "Traceback" in user.server.output:
        yield "The server logged a traceback."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="A regular expression for the limits' names.")
    limits = [limit for limit in LIMITS if re.search(parser.parse_args().only, limit.what, re.IGNORECASE)]
    with (
        scratch_directory() as directory,
        Upstream(lambda request: user.answer(request)) as app,
        Server("dev", "--data-dir", directory, "--signing-key", SIGNING_KEY, "--event-key", "test") as server,
    ):
        server.http.timeout, server.http.headers["authorization"] = MOST_SECONDS, f"Bearer {SIGNING_KEY}"
        postmaster = int(next(directory.rglob("postmaster.pid")).read_text().split()[0])
        user = User(server, app)
        problems = list(try_limits(user, Meter(server.process.pid, postmaster), limits))
    sys.exit("\n".join(problems) or 0)


main()
