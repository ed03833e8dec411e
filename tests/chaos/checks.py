"""The promises. Each check yields a sentence for every breach that it finds in the evidence."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import accumulate

from tests.chaos.orders import KINDS, SLOTS_PER_ACCOUNT, account_of


def lost_events(evidence):
    for event_id, number in evidence.acknowledged.items():
        if evidence.stored.get(event_id) != number:
            yield f"Event {event_id}, of order {number}, was acknowledged and is not stored."
    if unheard := {order.number for order in evidence.orders} - set(evidence.acknowledged.values()):
        yield f"{len(unheard)} orders were never acknowledged."


def wrong_endings(evidence):
    expected = {(order.kind, order.number) for order in evidence.orders}
    expected |= {("child", number) for kind, number in expected if kind == "parent"}
    found = Counter((run.kind, run.number) for run in evidence.runs)
    for kind, number in expected | found.keys():
        if found[kind, number] != ((kind, number) in expected):
            yield f"Order {number} has {found[kind, number]} runs of {kind}."

    tokens = {(save.run_id, save.step): save.token for save in evidence.saves}
    for run in evidence.runs:
        kind = KINDS[run.kind]
        results = {step: tokens.get((run.id, step)) for step in kind.steps}
        output = results | ({"n": run.number} if kind.echoes else {}) if kind.status == "completed" else None
        if (run.status, run.output) != (kind.status, output):
            yield f"Run {run.id} of {run.kind} is {run.status} with {run.output}, not {kind.status} with {output}."
            continue
        for step, token in results.items():
            execution = evidence.executions.get(token)
            if not execution or (execution.run_id, execution.step, execution.number) != (run.id, step, run.number):
                yield f"Run {run.id} has a result for step {step} that the app did not give for it."

    for table, count in evidence.leftovers.items():
        if count:
            yield f"{table} still has {count} rows."


def repeated_steps(evidence):
    first_saves = {}
    for save in sorted(evidence.saves, key=lambda save: save.saved_at):
        if first_saves.setdefault((save.run_id, save.step), save).token != save.token:
            yield f"Step {save.step} of run {save.run_id} was saved again, with another result."
    for execution in evidence.executions.values():
        save = first_saves.get((execution.run_id, execution.step))
        if save and (late := execution.began_at - save.saved_at) > 0:
            yield f"Step {save.step} of run {save.run_id} ran again {late:.3f} s after it was saved."


def exceeded_limits(evidence):
    for seen_at, leases in evidence.busiest:
        if leases > SLOTS_PER_ACCOUNT:
            yield f"One account had {leases} live leases at {datetime.fromtimestamp(seen_at, UTC):%T.%f}."
    if all(leases < SLOTS_PER_ACCOUNT for _, leases in evidence.busiest):
        yield "No account was ever seen at its limit, so the limit was not put to the test."

    # This covers the time between two looks: an execution that was saved had its lease from beginning to end.
    limited, changes = {run.id for run in evidence.runs if run.kind == "limited"}, defaultdict(list)
    for token in {save.token for save in evidence.saves if save.run_id in limited} & evidence.executions.keys():
        execution = evidence.executions[token]
        changes[account_of(execution.number)] += [(execution.began_at, 1), (execution.ended_at, -1)]
    for account, moments in changes.items():
        if (most := max(accumulate(change for _, change in sorted(moments)))) > SLOTS_PER_ACCOUNT:
            yield f"The app executed {most} saved steps of account {account} at once."


def wrong_charts(evidence):
    for key in evidence.charted.keys() | evidence.counted.keys():
        if (charted := evidence.charted.get(key, 0)) != (counted := evidence.counted.get(key, 0)):
            yield f"For {' '.join(map(str, key))}, the charts say {charted} and the tables {counted}."


CHECKS = {
    "No acknowledged event is lost": lost_events,
    "Every run ends, with the right result": wrong_endings,
    "No saved step runs again": repeated_steps,
    "No concurrency limit is exceeded": exceeded_limits,
    "The charts equal the tables": wrong_charts,
}


def unsaved_repeats(evidence):
    """How many executions repeated one whose result was never saved. A flaky step's first failure is by design."""
    counts = Counter((execution.run_id, execution.step) for execution in evidence.executions.values())
    flaky = {run.id for run in evidence.runs if run.kind == "flaky"}
    return sum(max(0, count - 1 - (run_id in flaky)) for (run_id, _), count in counts.items())
