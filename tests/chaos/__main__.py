"""Puts Stepwell through faults under load and then a full disk, and checks its promises."""

import argparse
import os
import shutil
import signal
import sys
from pathlib import Path

from tests.chaos.disk import can_mount, run_full_disk
from tests.chaos.faults import FAULTS
from tests.chaos.storm import run_storm
from tests.support.directories import scratch_directory


def read_options():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=100, help=f"every {len(FAULTS)} have one of each kind")
    parser.add_argument("--seed", type=int, default=1, help="chooses the events, the faults and their moments")
    parser.add_argument("--rate", type=float, default=180, help="events a second")
    parser.add_argument("--kind", choices=FAULTS, action="append", help="only this kind of fault; may be repeated")
    parser.add_argument("--only", choices=["faults", "disk"], help="leave out the other part")
    parser.add_argument("--logs", type=Path, help="a directory to copy the processes' logs and the app's journal to")
    parser.add_argument("--has-own-mounts", action="store_true", help=argparse.SUPPRESS)
    chosen = parser.parse_args()
    if chosen.faults < 0 or not chosen.rate > 0 or chosen.events < 10 * (chosen.faults + 10):
        parser.error("Give a rate above 0, and at least 100 events and 10 more for each fault.")
    if chosen.only != "faults" and not chosen.has_own_mounts:
        if not can_mount():
            parser.error("The full disk is a tmpfs, which takes root on Linux. `--only faults` runs the rest.")
        os.execvp("unshare", ["unshare", "--mount", *sys.orig_argv, "--has-own-mounts"])
    return chosen


def in_scratch(logs, part, *arguments):
    with scratch_directory() as directory:
        try:
            return part(directory, *arguments)
        finally:
            if logs:
                logs.mkdir(parents=True, exist_ok=True)
                for file in [*directory.glob("**/*.log"), *directory.glob("journal")]:
                    shutil.copy(file, logs)


def main():
    chosen, results = read_options(), []
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if chosen.only != "disk":
        print(f"{chosen.events:,} events and {chosen.faults:,} faults, with seed {chosen.seed}\n", flush=True)
        logs, kinds = chosen.logs and chosen.logs / "faults", chosen.kind or list(FAULTS)
        results.append(in_scratch(logs, run_storm, chosen.events, chosen.faults, kinds, chosen.rate, chosen.seed))
    if chosen.only != "faults":
        print("\nA full disk\n", flush=True)
        results.append(in_scratch(chosen.logs and chosen.logs / "disk", run_full_disk, chosen.seed))
    return 0 if all(results) else 1


sys.exit(main())
