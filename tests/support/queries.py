"""Running Insights queries, and watching them from outside."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.db import connection
from django.utils import timezone

from db.fields import new_id
from events.models import Event
from insights.queries.cancelling import cancel_query
from insights.queries.errors import QueryError
from insights.queries.running import run_query
from tests.support.waiting import wait_for


def add_event(environment, name, data=None, **fields):
    usual = {"received_at": timezone.now(), "ts": 0, "payload": "{}", "origin": "event_api"}
    return Event.objects.create(id=new_id(), environment=environment, name=name, data=data or {}, **usual | fields)


def rows_of(environment, sql, **options):
    return run_query(environment, sql, **options).rows


def error_of(environment, sql, **options):
    with pytest.raises(QueryError) as caught:
        run_query(environment, sql, **options)
    return caught.value


def as_owner(sql, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters or None)
        return cursor.fetchall() if cursor.description else None


def sleeping_queries():
    return [pid for (pid,) in as_owner("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'")]


def sleep_until_stopped(environment, token):
    """For a thread of its own."""
    try:
        return error_of(environment, "SELECT pg_sleep(60)", token=token)
    finally:
        connection.close()


@contextmanager
def sleepers(environment, *tokens):
    """A running query for each token. Yields the futures of their errors."""
    with ThreadPoolExecutor(len(tokens)) as threads:
        errors = [threads.submit(sleep_until_stopped, environment, token) for token in tokens]
        try:
            wait_for(lambda: len(sleeping_queries()) == len(tokens))
            yield errors
        finally:
            for token in tokens:
                cancel_query(environment, token)
