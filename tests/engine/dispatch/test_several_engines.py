"""Three engines share the work while answers are dropped and runs are cancelled at random."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import connection

from engine.models import Job, Wait
from runs.actions.many import cancel_runs
from runs.models import OPEN_STATUSES, Attempt, Run
from tests.support.engine import Engine, errored, function, planned, ran, sent, sleep, wait

RUNS = 60


def play_app(engine, call, chance):
    """One step; then three steps, a sleep and a wait side by side; then the sum of the results."""
    body = sent(call)
    saved, number = body["steps"], body["event"]["data"]["n"]
    step = call.step_key or ("first" if "first" not in saved else None)
    if step:
        assert not Attempt.objects.filter(run=call.run_id, step_key=step, position__isnull=False).exists()
        return ([errored(step)] if chance.random() < 0.2 else [ran(step, number)]), 206
    together = [*map(planned, "abc"), sleep("nap", "10ms"), wait("ok", "ok", "event.data.n == async.data.n")]
    if unsaved := [item for item in together if item["id"] not in saved]:
        engine.send("ok", {"n": number})  # before its wait exists
        return unsaved, 206
    return sum(saved[key]["data"] for key in ("first", *"abc")) + saved["ok"]["data"]["n"], 200


def work(environment, seed):
    engine, chance, deadline = Engine(environment), random.Random(seed), time.monotonic() + 90
    answers = []
    try:
        while Run.objects.filter(ended_at__isnull=False).count() < RUNS:
            assert time.monotonic() < deadline
            engine.passes.route()
            calls, answers = engine.rounds.play(answers, 5, True).calls, []
            for call in calls:
                if chance.random() < 0.05:
                    engine.rounds.extend_leases([call], timedelta(0))
                    continue
                answers.append(engine.answered(call, *play_app(engine, call, chance)))
                if chance.random() < 0.02:
                    cancel_runs(Run.objects.filter(id=call.run_id), "At random.")
    finally:
        connection.close()


def test_every_run_ends_with_the_right_result_and_no_saved_step_runs_again(engine):
    engine.register(function(retries=20))
    for number in range(RUNS):
        engine.send(data={"n": number})
    with ThreadPoolExecutor(3) as pool:
        for done in [pool.submit(work, engine.environment, seed) for seed in range(3)]:
            done.result()

    ended = list(Run.objects.exclude(status="cancelled").values_list("status", "output", "event__data__n"))
    assert len(ended) > RUNS / 2
    assert ended == [("completed", str(5 * number), number) for _, _, number in ended]
    assert not Attempt.objects.filter(status__in=OPEN_STATUSES).exists()
    assert not Job.objects.exists()
    assert not Wait.objects.exists()
