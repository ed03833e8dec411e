"""Loads and saves run states, a batch at a time. The caller's transaction has locked the runs."""

from collections.abc import Collection

from db.statements import as_json
from engine.catalog import Catalog
from engine.dispatch.state import Attempt, Changes, Job, RunState
from engine.lifecycle import add_waits, end_runs
from engine.sql import sql
from events.store import StoredEvent


def load_runs(ids: Collection[str], catalog: Catalog) -> dict[str, RunState]:
    if not ids:
        return {}
    runs = {
        run_id: RunState(run_id, catalog.functions[function_id], StoredEvent(*event), status, started_at)
        for run_id, function_id, status, started_at, *event in sql.run("load_runs", ids=list(ids))
    }
    for row in sql.run("load_jobs", ids=list(ids)):
        job = Job(*row)
        runs[job.run_id].jobs[job.step_key] = job
    if started := [run.id for run in runs.values() if run.started_at]:
        for row in sql.run("load_steps", ids=started):
            attempt = Attempt(*row)
            run = runs[attempt.run_id]
            run.steps[attempt.step_key] = attempt
            if attempt.position is not None:
                run.save(attempt)
    return runs


def save_runs(runs: Collection[RunState]) -> list[Job]:
    """Write what has changed, and return the jobs that are now ready to be claimed."""
    attempts: list[Attempt] = []
    jobs, finished_jobs, waits, statuses, endings = [], [], [], [], []
    for run in runs:
        changes, run.changes = run.changes, Changes()
        attempts += changes.attempts.values()
        if changes.ending:
            endings.append(changes.ending)
            run.jobs.clear()
            continue
        waits += changes.waits
        for step_key, job in changes.jobs.items():
            if job:
                jobs.append(job)
            else:
                finished_jobs.append({"run_id": run.id, "step_key": step_key})
        if (status := run.current_status()) != run.status:
            run.status = status
            statuses.append({"id": run.id, "status": status, "started_at": run.started_at})

    if attempts:
        sql.run("save_attempts", attempts=as_json(attempts))
    if finished_jobs:
        sql.run("finish_jobs", jobs=as_json(finished_jobs), ids=list({job["run_id"] for job in finished_jobs}))
    if jobs:
        sql.run("save_jobs", jobs=as_json(jobs))
    if statuses:
        sql.run("set_statuses", runs=as_json(statuses), ids=[run["id"] for run in statuses])
    add_waits(waits)
    end_runs(endings)
    return [job for job in jobs if job.state == "ready"]
