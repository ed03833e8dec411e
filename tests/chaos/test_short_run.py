import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos.checks import CHECKS
from tests.chaos.faults import FAULTS

# With this seed the engine is frozen and killed early, so that their leases run out while the other faults strike.
_OPTIONS = f"--only faults --events 600 --faults {len(FAULTS)} --rate 40 --seed 164"


@pytest.mark.timeout(600)
def test_the_promises_hold_through_each_kind_of_fault(tmp_path):
    command = [sys.executable, "-m", "tests.chaos", *_OPTIONS.split(), "--logs", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    print(done.stdout, done.stderr, f"The logs are in {tmp_path}.", sep="\n")
    assert done.returncode == 0
    assert re.findall(r"^ok +(.+)", done.stdout, re.MULTILINE) == list(CHECKS)
    assert set(re.findall(r"\d s  (.+)", done.stdout)) >= FAULTS.keys()
    assert re.search(r"[1-9]\d*  Attempts lost", done.stdout), "The faults caught no call in flight."
