"""Failures and their replays, written straight into the tables."""

import html
import re
from datetime import timedelta

from tests.support.history import add_run, add_step


def fail(function, message="The bank answered 503", step="charge", error_type="BankError", **fields):
    return add_run(function, "failed", error_message=message, error_type=error_type, failed_step=step, **fields)


def retry(function, message="The bank answered 503", step="charge", status="retrying"):
    run = add_run(function, status)
    add_step(run, step, status="retrying", error_message=message, error_type="BankError", ended_at=run.started_at)
    return run


def replay(run, status, **fields):
    fields = {"replay_of": run, "original_id": run.chain_id, "ago": timedelta(minutes=1), **fields}
    return fail(run.function, **fields) if status == "failed" else add_run(run.function, status, **fields)


def listed(client, query):
    response = client.get(f"/api/runs?{query}&limit=1000")
    assert response.status_code == 200, response.text
    return {run["run_id"] for run in response.json()["items"]}


def counts_and_their_lists(client, url):
    """For each number on the page that links to runs: its words, and how many rows the link gives."""
    links = re.findall(r'href="/env/dev/runs/\?([^"]*)"[^>]*>((?:Show )?\d[^<]*)</a>', client.get(url).text)
    return [(words, len(listed(client, html.unescape(query)))) for query, words in links]
