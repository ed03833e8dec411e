"""Tries each stated limit on a real server, under caps on time and memory. Prints the table of docs/limits.md."""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stderr
from io import StringIO

from bench.limits.meter import Cost, Meter
from bench.limits.table import LIMITS, Limit
from bench.limits.user import MOST_SECONDS, Refused, User
from tests.support.directories import scratch_directory
from tests.support.server import SIGNING_KEY, Server
from tests.support.upstream import Upstream

MOST_MB = 2_000
MOST_RISE_TO_REFUSE_MB = 200
# Between two sizes, cost may grow this much faster than the size does, beyond what the server's upkeep can explain.
SLACK, NOISE_SECONDS = 2, 0.5

HEADING = """\
| What | Usual size | Largest | s, usual | s, 10 times | s, largest | MB, largest | s to refuse | MB to refuse |
|---|--:|--:|--:|--:|--:|--:|--:|--:|"""


def attempt(user: User, meter: Meter, limit: Limit, size: int) -> tuple[Cost, str | None]:
    """With what went wrong, if anything did."""
    problem = "it was not refused" if limit.is_passed_by(size) else None
    with meter.measure() as cost:
        try:
            limit.trial(user, size)
        except Refused as refusal:
            is_right = limit.is_passed_by(size) and limit.words in str(refusal)
            problem = None if is_right else f"it was refused with: {str(refusal)[:300]}"
        except Exception as error:
            problem = repr(error)[:300]
    return cost, problem


def broken_caps(limit: Limit, costs: list[Cost]) -> Iterator[tuple[int, str]]:
    sizes = limit.sizes
    for place, (size, cost) in enumerate(zip(sizes, costs, strict=True)):
        if cost.seconds > MOST_SECONDS:
            yield size, f"it took {cost.seconds:.1f} s"
        if cost.peak_mb > MOST_MB:
            yield size, f"the server held {cost.peak_mb:,.0f} MB, and was killed"
        if limit.is_passed_by(size):
            if cost.cpu_seconds > SLACK * costs[2].cpu_seconds + NOISE_SECONDS:
                yield size, "refusing took much longer than working at the limit"
            if cost.rise_mb > max(MOST_RISE_TO_REFUSE_MB, SLACK * costs[2].rise_mb):
                yield size, f"refusing took {cost.rise_mb:,.0f} MB"
        elif place:
            in_proportion = max(costs[place - 1].cpu_seconds, 0.01) * size / sizes[place - 1]
            if cost.cpu_seconds > SLACK * in_proportion + NOISE_SECONDS:
                yield size, "the cost grew faster than the size"


def row(limit: Limit, costs: list[Cost]) -> str:
    """Seconds are the processor's. A refusal is the dearer of the two."""
    taken, refused = costs[:3], costs[3:]
    cells = [
        *(limit.what, limit.label(limit.usual), limit.label(limit.most or limit.sizes[-1])),
        *(f"{cost.cpu_seconds:.2f}" for cost in taken),
        f"{taken[-1].rise_mb:.0f}",
        f"{max(cost.cpu_seconds for cost in refused):.2f}" if refused else "",
        f"{max(cost.rise_mb for cost in refused):.0f}" if refused else "",
    ]
    return f"| {' | '.join(cells)} |"


def try_limits(user: User, meter: Meter, limits: list[Limit]) -> Iterator[str]:
    """Prints their rows, and gives what was wrong."""
    peak_mb = 0.0
    for limit in limits:
        attempt(user, meter, limit, 0 if limit.adds_up else limit.usual)  # loads whatever it needs
        costs, problems = zip(*(attempt(user, meter, limit, size) for size in limit.sizes), strict=True)
        print(row(limit, list(costs)), flush=True)
        peak_mb = max(peak_mb, *(cost.peak_mb for cost in costs))
        for size, problem in (*zip(limit.sizes, problems, strict=True), *broken_caps(limit, list(costs))):
            if problem:
                yield f"{limit.what}, at {size:,}: {problem}"
        if peak_mb > MOST_MB:
            return
    print(f"| The whole server, at most, in all of {limits[0].subject} | | | | | | {peak_mb:,.0f} | | |")
    assert user.run(lambda _: (200, "done"))["output"] == "done"
    if "Traceback" in user.server.output:
        yield f"The server logged a traceback:\n{user.server.log}"


def try_on_a_new_server(limits: list[Limit]) -> Iterator[str]:
    options = ("--signing-key", SIGNING_KEY, "--event-key", "test", "--retry-interval", "0.01")
    with (
        redirect_stderr(StringIO()),  # the server's log, which is full of refusals
        scratch_directory() as directory,
        Upstream(lambda request: user.answer(request)) as app,
        Server("dev", "--data-dir", directory, *options) as server,
    ):
        server.http.timeout, server.http.headers["authorization"] = MOST_SECONDS, f"Bearer {SIGNING_KEY}"
        postmaster = int(next(directory.rglob("postmaster.pid")).read_text().split()[0])
        user = User(server, app)
        yield from try_limits(user, Meter(MOST_MB, server.process.pid, postmaster), limits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="A regular expression for 'SUBJECT: WHAT', such as ^runs:")
    only, problems = re.compile(parser.parse_args().only, re.IGNORECASE), []
    print(HEADING)
    for subject in dict.fromkeys(limit.subject for limit in LIMITS):
        if limits := [one for one in LIMITS if one.subject == subject and only.search(f"{subject}: {one.what}")]:
            problems += try_on_a_new_server(limits)
    sys.exit("\n".join(problems) or 0)


main()
