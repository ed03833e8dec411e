"""A full disk: one `stepwell start` with its own PostgreSQL, on a small file system that is filled under load."""

import errno
import os
import random
import subprocess
import time
from contextlib import ExitStack, suppress

import psycopg

from console.postgres import database_url
from tests.chaos.orders import make_orders
from tests.chaos.programs import PATIENCE_SECONDS, Stepwell
from tests.chaos.trial import Trial, verdict
from tests.support.waiting import wait_for

_SIZE, _RATE = "256m", 50
_ORDERS_PER_STAGE = 250
_MOST_LOG_SWITCHES = 20


def can_mount():
    return subprocess.run(["sh", "-c", "unshare --mount true"], capture_output=True).returncode == 0


def run_full_disk(directory, seed):
    """Returns whether every check passed. The process should have its own mounts, so that this one dies with it."""
    disk = directory / "disk"
    disk.mkdir()
    orders = make_orders(4 * _ORDERS_PER_STAGE, random.Random(seed))
    stages = (orders[first : first + _ORDERS_PER_STAGE] for first in range(0, len(orders), _ORDERS_PER_STAGE))
    with ExitStack() as stack:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={_SIZE},mode=755", "stepwell-test", disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", disk])
        url = Stepwell(stack, directory / "stepwell.log", "--data-dir", disk / "data").wait_until_ready()
        trial = Trial(stack, directory, url, database_url(disk / "data"))
        sender, breaches = trial.sender, []
        sender.send_steadily(next(stages), _RATE)

        # First the tables cannot grow. What still fits in their last pages is stored, and may be acknowledged.
        _fill(disk / "ballast")
        sender.send_steadily(next(stages), _RATE)
        with suppress(AssertionError):
            wait_for(lambda: sender.refusals["503"], PATIENCE_SECONDS / 4)
        if not sender.refusals["503"]:
            breaches.append("No request was refused with 503 while the tables could not grow.")

        # Then the write-ahead log cannot, which PostgreSQL does not survive. Whatever it had only in memory is gone.
        if not _exhaust_log(trial.witness, disk / "ballast"):
            breaches.append("PostgreSQL never ran out of room for its log.")
        sender.send_steadily(next(stages), _RATE)
        breaches += [f"A request was answered {cause}." for cause in sender.refusals if cause != "503"]

        (disk / "ballast").unlink()
        freed_at = time.time()
        sender.send_steadily(next(stages), _RATE)
        evidence = trial.conclude(orders)
        later = [receipt.acknowledged_at for receipt in sender.receipts if receipt.acknowledged_at > freed_at]
        if later:
            print(f"Events were acknowledged again {min(later) - freed_at:.1f} s after there was room.")
        return all([trial.judge(evidence), verdict("A full disk gives errors", breaches)])


def _fill(ballast):
    descriptor = os.open(ballast, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    try:
        while True:
            os.write(descriptor, bytes(2**20))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    finally:
        os.close(descriptor)


def _exhaust_log(witness, ballast):
    """Skips to the next file of the log, as much writing would, until there is none to be had."""
    for _ in range(_MOST_LOG_SWITCHES):
        _fill(ballast)
        try:
            witness.rows("SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal()")
        except psycopg.OperationalError:
            return True
    return False
