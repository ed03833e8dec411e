"""Watches the database from outside Stepwell: when each result is saved, and which leases are live."""

import threading
import time
from contextlib import suppress

import psycopg

from tests.chaos.orders import account_of

_SECONDS_BETWEEN_LOOKS = 0.1

# An attempt's own times are Stepwell's word, and its row could be overwritten. This table only grows.
_RECORD_SAVES = """
CREATE SCHEMA witness;
CREATE TABLE witness.save (run_id text, step text, token text, saved_at float8);
CREATE FUNCTION witness.record() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO witness.save
    VALUES (NEW.run_id, NEW.name, NEW.output::json #>> '{}', date_part('epoch', clock_timestamp()));
    RETURN NULL;
END $$;
CREATE TRIGGER witness AFTER INSERT OR UPDATE ON runs_attempt
FOR EACH ROW WHEN (NEW.position IS NOT NULL AND NEW.kind = 'run') EXECUTE FUNCTION witness.record();
"""
# The account comes from the event, and not from the slots that the engine believes the job to hold.
_LIVE_LEASES = """
SELECT generation, CASE WHEN function_id = (SELECT id FROM runs_function WHERE name = 'limited') THEN (
    SELECT (SELECT (data ->> 'n')::int FROM events_event WHERE id = run.event_id) FROM runs_run AS run WHERE id = run_id
) END
FROM engine_job WHERE state = 'leased' AND leased_until > statement_timestamp()
"""


class Witness:
    def __init__(self, database_url):
        self._url = database_url
        self.leases = {}  # by generation: when it was first and last seen live
        self.busiest = []  # at each look: when, and the most live leases that one account had
        self._stopped = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self):
        with psycopg.connect(self._url) as database:
            database.execute(_RECORD_SAVES)
        self._watcher.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._watcher.join()

    def rows(self, statement, *parameters):
        with psycopg.connect(self._url) as database:
            return database.execute(statement, parameters or None).fetchall()

    def value(self, statement, *parameters):
        """None while the database is away."""
        with suppress(psycopg.OperationalError):
            return self.rows(statement, *parameters)[0][0]

    def _watch(self):
        while not self._stopped.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(psycopg.OperationalError), psycopg.connect(self._url, autocommit=True) as database:
                database.execute("SET enable_seqscan = off")
                while not self._stopped.wait(_SECONDS_BETWEEN_LOOKS):
                    self._note(database.execute(_LIVE_LEASES).fetchall(), time.time())

    def _note(self, leases, now):
        for generation, _ in leases:
            self.leases.setdefault(generation, [now, now])[1] = now
        accounts = [account_of(number) for _, number in leases if number is not None]
        self.busiest.append((now, max(map(accounts.count, set(accounts)), default=0)))
