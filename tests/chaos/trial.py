"""An app, its senders and a witness around a Stepwell that is running, and the verdict on what they saw."""

import time

from tests.chaos.checks import CHECKS, unsaved_repeats
from tests.chaos.evidence import LEFTOVERS, gather
from tests.chaos.programs import PATIENCE_SECONDS, App
from tests.chaos.sender import Sender
from tests.chaos.witness import Witness

_BREACHES_SHOWN = 5


class Trial:
    def __init__(self, stack, directory, stepwell_url, database_url):
        self._database_url = database_url
        self.app = App(stack, directory, stepwell_url)
        self.witness = stack.enter_context(Witness(database_url))
        self.sender = stack.enter_context(Sender(stepwell_url))

    def conclude(self, orders):
        """Waits until nothing is left to do, or no more runs end, and returns the evidence."""
        ended, deadline = 0, time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            if self.sender.is_done and (left := self.witness.value(LEFTOVERS)) and not any(left.values()):
                break
            count = self.witness.value("SELECT count(ended_at) FROM runs_run") or 0
            if ended < count <= 2 * len(orders):  # runs that multiply are no progress
                ended, deadline = count, time.monotonic() + PATIENCE_SECONDS
            time.sleep(0.5)
        return gather(orders, self.sender.receipts, self.app.journal, self.witness, self._database_url)

    def judge(self, evidence):
        """Prints the figures and each check's result, and returns whether all passed."""
        lost = self.witness.value("SELECT count(*) FROM runs_attempt WHERE error_type = 'AttemptLost'")
        repeats = self.witness.value("SELECT count(*) FROM runs_outcome WHERE kind = 'duplicate'")
        figures = {
            "Events acknowledged": len(evidence.acknowledged),
            **{f"Requests sent again after {cause}": count for cause, count in sorted(self.sender.refusals.items())},
            "Events recognised as duplicates": repeats,
            "Runs": len(evidence.runs),
            "Steps saved": len(evidence.saves),
            "Attempts lost with their lease": lost,
            "Unsaved steps that ran again": unsaved_repeats(evidence),
            "Looks at the live leases": len(evidence.busiest),
        }
        print("", *(f"{count:>9,}  {name}" for name, count in figures.items()), "", sep="\n")
        return all([verdict(promise, list(check(evidence))) for promise, check in CHECKS.items()])  # noqa: C419


def verdict(promise, breaches):
    print(f"FAILED  {promise}: {len(breaches):,} breaches" if breaches else f"ok      {promise}")
    for breach in breaches[:_BREACHES_SHOWN]:
        print(f"        {breach}")
    return not breaches
