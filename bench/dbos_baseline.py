"""Time DBOS on the work that engine_load.py gives a server. Prints one JSON object.

    dbos_baseline.py postgresql://user@127.0.0.1:5432/scratch_database RUNS

Needs dbos, and an empty database that it may fill.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS

EVENT = {"n": 1, "user": "u1", "note": "x" * 200}
RUNS = int(sys.argv[2])

DBOS(config={"name": "baseline", "system_database_url": sys.argv[1], "log_level": "ERROR", "run_admin_server": False})


@DBOS.step()
def step(n: int) -> dict[str, int]:
    return {"n": n}


@DBOS.workflow()
def work(event: object, steps: int) -> str:
    for n in range(steps):
        step(n)
    return "done"


def timed(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


DBOS.launch()
latency = statistics.median(timed(lambda: work(EVENT, 10)) for _ in range(50))
with ThreadPoolExecutor(8) as pool:
    elapsed = timed(lambda: list(pool.map(lambda _: work(EVENT, 3), range(RUNS))))
DBOS.destroy()
print(json.dumps({"steps_per_s": round(3 * RUNS / elapsed), "ten_steps_ms": round(1000 * latency, 1)}))
