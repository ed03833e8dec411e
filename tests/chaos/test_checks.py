"""Each check passes on sound evidence, and it alone fails once that is doctored."""

import random

import pytest

from tests.chaos.checks import (
    CHECKS,
    exceeded_limits,
    lost_events,
    repeated_steps,
    unsaved_repeats,
    wrong_charts,
    wrong_endings,
)
from tests.chaos.evidence import Evidence, Execution, Run, Save
from tests.chaos.faults import FAULTS, choose_faults
from tests.chaos.orders import KINDS, Order
from tests.chaos.recovery import Strike, print_recovery
from tests.chaos.sender import Receipt


def sound_evidence():
    """Three limited runs of one account, the first two side by side; a parent with its child; and one that fails."""
    kinds = [
        ("limited", 0, 0),
        ("limited", 1, 0),
        ("limited", 2, 10),
        ("parent", 3, 0),
        ("child", 3, 0),
        ("declined", 4, 0),
    ]
    events = {f"event-{number}": number for _, number, _ in kinds}
    orders = [Order(number, name) for name, number, _ in kinds if name != "child"]
    counts = {("ended", 1, "completed", "12:00"): 5}
    evidence = Evidence(
        orders, events, dict(events), [], {"engine_job": 0}, {}, [], [(0, 1), (1, 2)], counts, dict(counts)
    )
    for name, number, start in kinds:
        kind, run_id = KINDS[name], f"{name}-{number}"
        output = {step: f"{run_id}{step}" for step in kind.steps}
        for place, (step, token) in enumerate(output.items()):
            began_at = start + 3 * place
            evidence.executions[token] = Execution(run_id, step, number, began_at, began_at + 1)
            evidence.saves.append(Save(run_id, step, token, began_at + 2))
        output |= {"n": number} if kind.echoes else {}
        evidence.runs.append(Run(run_id, name, number, kind.status, None if name == "declined" else output, 20))
    return evidence


def failing(evidence):
    return [check for check in CHECKS.values() if list(check(evidence))]


def change_run(evidence, place, **fields):
    evidence.runs[place] = evidence.runs[place]._replace(**fields)


def change_execution(evidence, token, **fields):
    evidence.executions[token] = evidence.executions[token]._replace(**fields)


DOCTORED = {
    "event missing": (lost_events, lambda it: it.stored.pop("event-1")),
    "event changed": (lost_events, lambda it: it.stored.update({"event-1": 2})),
    "never acknowledged": (lost_events, lambda it: it.acknowledged.pop("event-1")),
    "run missing": (wrong_endings, lambda it: it.runs.pop(0)),
    "child missing": (wrong_endings, lambda it: it.runs.pop(4)),
    "run twice": (wrong_endings, lambda it: it.runs.append(it.runs[0])),
    "run open": (wrong_endings, lambda it: change_run(it, 0, status="running", output=None)),
    "failure hidden": (wrong_endings, lambda it: change_run(it, 5, status="completed")),
    "another's result": (wrong_endings, lambda it: change_run(it, 0, output=it.runs[1].output)),
    "another's child": (wrong_endings, lambda it: it.runs[3].output.update(n=4)),
    "result made up": (wrong_endings, lambda it: it.executions.pop("parent-3a")),
    "another's event": (wrong_endings, lambda it: change_execution(it, "parent-3a", number=4)),
    "job left": (wrong_endings, lambda it: it.leftovers.update(engine_job=1)),
    "ran after saving": (repeated_steps, lambda it: it.executions.update(late=Execution("parent-3", "a", 3, 2.001))),
    "saved twice": (repeated_steps, lambda it: it.saves.insert(0, Save("parent-3", "a", "earlier", 1))),
    "three leases": (exceeded_limits, lambda it: it.busiest.append((2, 3))),
    "limit never reached": (exceeded_limits, lambda it: it.busiest.pop()),
    "three executions": (exceeded_limits, lambda it: change_execution(it, "limited-2a", began_at=0.5)),
    "chart too high": (wrong_charts, lambda it: it.charted.update({("ended", 1, "completed", "12:00"): 6})),
    "chart empty": (wrong_charts, lambda it: it.charted.clear()),
    "chart of nothing": (wrong_charts, lambda it: it.charted.update({("open", 1, "running", "12:00"): 1})),
}


@pytest.mark.parametrize("name", DOCTORED)
def test_a_breach_fails_its_check(name):
    evidence, (check, doctor) = sound_evidence(), DOCTORED[name]
    assert failing(evidence) == []
    doctor(evidence)
    assert failing(evidence) == [check]


def test_an_unsaved_step_may_repeat_and_is_counted():
    evidence = sound_evidence()
    assert unsaved_repeats(evidence) == 0
    evidence.executions["lost"] = Execution("limited-2", "a", 2, 0.5)
    assert (failing(evidence), unsaved_repeats(evidence)) == ([], 1)


def test_a_seed_chooses_the_faults_and_each_round_has_every_kind():
    first, again, other = (choose_faults(list(FAULTS), 25, random.Random(seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert (len(first), set(first[:10]), set(first[10:20])) == (25, set(FAULTS), set(FAULTS))


def test_a_pause_and_a_caught_lease_are_charged_to_their_own_fault(capsys):
    receipts = [Receipt([], [], at, at) for at in (9, 13, 14, 19, 21, 22)]
    runs = [Run("", "quick", 0, "completed", None, at) for at in (9, 10.5, 17, 20.5, 23)]
    print_recovery([Strike("first", 10, 12), Strike("second", 20, 21)], receipts, runs, {1: [9, 25], 2: [19, 22]})
    first, second = (line.split()[2::2] for line in capsys.readouterr().out.splitlines()[-2:])
    assert (first, second) == (["2.0", "5.0", "6.5", "15.0"], ["1.0", "1.0", "2.5", "2.0"])
