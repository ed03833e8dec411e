"""What the checks are given: the senders' receipts, the app's journal, the witness's notes and the tables."""

import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context
from typing import NamedTuple

from console.startup import django_as_is
from tests.chaos.programs import SECRET_KEY

# Work still to do. A worker compacts the deltas, so those show that it is alive too.
_QUEUES = ("events_inbox", "engine_job", "engine_wait", "engine_gate", "engine_lane", "runs_delta")
LEFTOVERS = "SELECT json_build_object({})".format(
    ", ".join(f"'{table}', (SELECT count(*) FROM {table})" for table in _QUEUES)
)

_RUNS = """
SELECT run.id, function.name, (event.data ->> 'n')::int, status, output::json, date_part('epoch', ended_at)
FROM runs_run AS run JOIN runs_function AS function ON function.id = function_id
LEFT JOIN events_event AS event ON event.id = event_id
"""
# For each measure that the charts draw, the rows that it stands for: their time, function and name.
_COUNTED = {
    "started": "SELECT started_at, function_id, CASE WHEN ended_at IS NULL THEN 'open' ELSE status END FROM runs_run",
    "ended": "SELECT ended_at, function_id, status FROM runs_run",
    "failed": "SELECT ended_at, function_id, coalesce(failed_step, '') FROM runs_run WHERE status = 'failed'",
    "open": "SELECT queued_at, function_id, status FROM runs_run WHERE ended_at IS NULL",
    "steps": "SELECT started_at, function_id, name FROM runs_attempt WHERE latest",
    "events": "SELECT received_at, 0, name FROM events_event",
}


class Run(NamedTuple):
    id: str
    kind: str
    number: int
    status: str
    output: dict | None
    ended_at: float | None


class Execution(NamedTuple):
    run_id: str
    step: str
    number: int
    began_at: float
    ended_at: float | None = None  # known for a step that takes time, unless it failed or was killed


class Save(NamedTuple):
    run_id: str
    step: str
    token: str
    saved_at: float


@dataclass
class Evidence:
    orders: list
    acknowledged: dict[str, int]  # each event's id, as its sender was told, and its order's number
    stored: dict[str, int]  # the same, from the table
    runs: list[Run]
    leftovers: dict[str, int]
    executions: dict[str, Execution]  # by token
    saves: list[Save]
    busiest: list[tuple[float, int]]
    charted: dict[tuple, int]  # by measure, function, name and minute
    counted: dict[tuple, int]


def gather(orders, receipts, journal, witness, database_url):
    executions, acknowledged = _read_journal(journal)
    for receipt in receipts:
        acknowledged.update(zip(receipt.event_ids, receipt.numbers, strict=True))
    return Evidence(
        orders=orders,
        acknowledged=acknowledged,
        stored=dict(witness.rows("SELECT id, (data ->> 'n')::int FROM events_event")),
        runs=[Run(*row) for row in witness.rows(_RUNS)],
        leftovers=witness.value(LEFTOVERS),
        executions=executions,
        saves=[Save(*row) for row in witness.rows("TABLE witness.save")],
        busiest=list(witness.busiest),
        charted=_in_another_process(_read_charts, database_url),
        counted=_count_rows(witness),
    )


def _read_journal(path):
    executions, acknowledged = {}, {}
    for line in path.read_text().splitlines():
        match json.loads(line):
            case ["began", token, *fields]:
                executions[token] = Execution(*fields)
            case ["ended", token, ended_at]:
                executions[token] = executions[token]._replace(ended_at=ended_at)
            case ["sent", event_id, number]:
                acknowledged[event_id] = number
    return executions, acknowledged


def _count_rows(witness):
    statement = (
        "SELECT owner, name, date_trunc('minute', at), count(*) FROM ({}) AS counted (at, owner, name) "
        "WHERE at IS NOT NULL GROUP BY 1, 2, 3"
    )
    return {
        (measure, *key): count
        for measure, rows in _COUNTED.items()
        for *key, count in witness.rows(statement.format(rows))
    }


def _in_another_process(work, *arguments):
    """Django can be set up only once in a process, and each part of the suite has its own database."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _read_charts(database_url):
    """Minute by minute, through the reader that every chart and figure uses."""
    with django_as_is(database_url, secret_key=SECRET_KEY):
        from access.models import Environment
        from runs.models import Measure
        from runs.rollups.reading import Tally
        from ui.periods import MINUTE, Window, floor_to

        window = Window(floor_to(datetime.now(UTC), MINUTE) - timedelta(days=1), None, MINUTE, 24 * 60 + 1)
        environment = Environment.objects.get()
        return {
            (measure, *key, window.start_of(period)): count
            for measure in _COUNTED
            for key, counts in Tally(environment, Measure(measure), window).series("both").items()
            for period, count in enumerate(counts)
            if count
        }
