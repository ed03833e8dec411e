"""Takes each event through flow control, for each function that listens to it, and records the outcome.

The order is: trigger, batch, event id, idempotency or rate limit, debounce, singleton. Each goes by the time at which
the event was received, so a backlog in the inbox gives the same results as a live stream.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

import msgspec

from db.fields import new_ids
from db.statements import as_json
from engine.catalog import Catalog
from engine.invocations import Caller, correlation_id
from engine.lifecycle import NewRun, RunRow, start_runs
from engine.limits import MAX_BATCH_BYTES
from engine.names import holders_of
from engine.routing.edits import Edits
from engine.routing.holds import Hold, load_holds, save_holds
from engine.routing.lookup import Lookup
from engine.routing.offers import Offer
from engine.routing.triggers import why_no_match
from engine.sql import sql
from events.store import StoredEvent, load_events
from runs import models

FOR_ANOTHER = "The event was for one other function only."


class Outcome(msgspec.Struct, omit_defaults=True):
    """A row of `runs_outcome`."""

    event_id: str
    function_id: int
    kind: str
    detail: str | None = None
    run_id: str | None = None


class Bucket(msgspec.Struct):
    """A row of `engine_bucket`."""

    digest: str
    full_at: datetime
    run_id: str | None


class Starts:
    def __init__(self, environment_id: int, catalog: Catalog, edits: Edits) -> None:
        self._environment_id, self._catalog, self._edits = environment_id, catalog, edits
        self._buckets = Lookup(_load_buckets)
        self._holds = Lookup(partial(load_holds, environment_id))
        self._holders = Lookup(holders_of)
        self._events = Lookup(load_events)
        self._run_ids = new_ids()
        self._outcomes: dict[tuple[str, int], Outcome] = {}
        self._arrived: dict[str, list[StoredEvent]] = defaultdict(list)
        self.runs: dict[str, tuple[NewRun, StoredEvent]] = {}

    def route(self, arrivals: Sequence[tuple[StoredEvent, int | None]]) -> None:
        """Each arrival is an event, with the one function that it is for if its triggers do not decide."""
        offers = []
        for event, only in arrivals:
            self._arrived[event.name].append(event)
            caller = correlation_id(event)
            if only:
                offers.append(Offer.of(event, self._catalog.functions[only], [caller] if caller else []))
            for function_id, triggers in self._catalog.listeners(self._environment_id, event.name).items():
                if function_id == only:
                    continue
                if only and not caller:  # others may listen to a step's invocations, but not to a person's or to cron
                    self._record(event.id, function_id, "filtered_out", FOR_ANOTHER)
                elif verdict := why_no_match(event, triggers):
                    self._record(event.id, function_id, *verdict)
                else:
                    offers.append(Offer.of(event, self._catalog.functions[function_id], []))
        self._buckets.expect(allowance.digest for offer in offers for allowance in offer.allowances)
        self._holds.expect(offer.batch or offer.debounce for offer in offers)
        self._holders.expect(offer.singleton for offer in offers)
        for offer in offers:
            self._take(offer)

    def release_due(self, until: datetime) -> None:
        """Start the runs of the batches and debounces whose time is up."""
        stored = load_holds(self._environment_id, due_by=until)
        self._holds.know(stored)
        self._events.expect(hold.event_ids[0] for hold in stored.values())
        for digest in stored:
            self._open_hold(digest, until)

    def save(self) -> None:
        start_runs([run for run, _ in self.runs.values()])
        save_holds(self._holds.changed)
        if self._buckets.changed:
            sql.run("save_buckets", buckets=as_json(self._buckets.changed.values()))
        if self._outcomes:
            sql.run("save_outcomes", outcomes=as_json(self._outcomes.values()))

    def _take(self, offer: Offer) -> None:
        if offer.batch:
            self._add_to_batch(offer, offer.batch)
            return
        now, spent = offer.event.received_at, []
        for digest, rate, kind, detail in offer.allowances:
            bucket = self._buckets.get(digest)
            full_at = rate.settle(bucket.full_at if bucket else None, now)
            if bucket and not rate.tokens(full_at, now):
                if full_at and full_at != bucket.full_at:
                    self._buckets.put(digest, Bucket(digest, full_at, bucket.run_id))
                self._refuse(offer, kind, detail, bucket.run_id)
                return
            spent.append((digest, rate.spend(full_at, now)))
        run_id = None
        if offer.debounce:
            self._debounce(offer, offer.debounce)
        elif not (run_id := self._start(offer, now)):
            return  # having started nothing, it spends nothing, and may be sent again
        for digest, full_at in spent:
            self._buckets.put(digest, Bucket(digest, full_at, run_id))

    def _add_to_batch(self, offer: Offer, digest: str) -> None:
        event, batch = offer.event, offer.function.flow.batch
        assert batch is not None
        hold = self._open_hold(digest, event.received_at)
        if hold and hold.size + len(event.text) > MAX_BATCH_BYTES:
            self._release(hold, event.received_at)
            hold = None
        hold = hold or self._new_hold(digest, offer, event.received_at + batch.timeout)
        hold.event_ids.append(event.id)
        hold.callers += offer.callers
        hold.size += len(event.text)
        self._holds.put(digest, hold)
        self._record(event.id, hold.function_id, "batched", models.Outcome.IN_BATCH)
        if len(hold.event_ids) >= batch.max_size:
            self._release(hold, event.received_at)

    def _debounce(self, offer: Offer, digest: str) -> None:
        event, debounce = offer.event, offer.function.flow.debounce
        assert debounce is not None
        hold = self._open_hold(digest, event.received_at) or self._new_hold(digest, offer, event.received_at)
        if event.ts < hold.ts:
            self._refuse(offer, "debounced", f"The event {hold.event_ids[0]} has a later time, and was kept instead.")
            return
        reason = f"The later event {event.id} took its place."
        for event_id in hold.event_ids:
            self._record(event_id, hold.function_id, "debounced", reason)
        for caller in hold.callers:
            self._edits.refuse_caller(caller, reason)
        hold.event_ids, hold.callers, hold.ts = [event.id], offer.callers, event.ts
        hold.due_at = event.received_at + debounce.period
        if debounce.timeout:
            hold.due_at = min(hold.due_at, hold.opened_at + debounce.timeout)
        self._holds.put(digest, hold)
        self._events.know({event.id: event})
        self._record(event.id, hold.function_id, "debounced", models.Outcome.IN_DEBOUNCE)

    def _new_hold(self, digest: str, offer: Offer, due_at: datetime) -> Hold:
        self._events.know({offer.event.id: offer.event})
        return Hold(digest, self._environment_id, offer.function.id, bool(offer.batch), offer.event.received_at, due_at)

    def _open_hold(self, digest: str, now: datetime) -> Hold | None:
        """The hold that is still open at this time. One whose time is up starts its run first."""
        hold = self._holds.get(digest)
        if hold and hold.due_at <= now:
            self._release(hold, hold.due_at)
            return None
        return hold

    def _release(self, hold: Hold, now: datetime) -> None:
        self._holds.put(hold.digest, None)
        event = self._events.get(hold.event_ids[0])
        assert event is not None
        offer = Offer.of(event, self._catalog.functions[hold.function_id], hold.callers)
        self._start(offer, now, hold.event_ids if hold.is_batch else None)

    def _start(self, offer: Offer, now: datetime, batch: list[str] | None = None) -> str | None:
        """The new run's id, unless a singleton is in its way."""
        event, function = offer.event, offer.function
        row = RunRow(next(self._run_ids), self._environment_id, function.id, event.id, now)
        if batch:
            row.more_event_ids = batch[1:] or None
        elif event.ts > now.timestamp() * 1000:
            row.scheduled_at = datetime.fromtimestamp(event.ts / 1000, UTC)
        run = NewRun.of(row, function, event)
        if offer.bad_key:
            run.error = offer.bad_key.error
        if offer.singleton and not batch and not run.error and not self._take_singleton(offer, offer.singleton, row):
            return None
        self.runs[row.id] = run, event
        for caller in map(Caller.read, offer.callers):
            row.parent_id = row.parent_id or caller.run_id
            self._edits.children.append((*caller, row.id))
        for event_id in batch or [event.id]:
            self._record(event_id, function.id, "batched" if batch else "started", run_id=row.id)
        return row.id

    def _take_singleton(self, offer: Offer, name: str, row: RunRow) -> bool:
        singleton, holder = offer.function.flow.singleton, self._holders.get(name)
        if holder in self.runs:
            self._apply_cancel_rules(*self.runs[holder])
        if holder and not self._edits.is_cancelled_by(holder, row.queued_at):
            if singleton and singleton.mode == "skip":
                self._refuse(offer, "singleton_busy", "A run with the same singleton key was still open.", holder)
                return False
            reason = "A newer run with the same singleton key took its place."
            self._edits.cancel(holder, reason, row.queued_at, offer.event.id)
        self._holders.put(name, row.id)
        self._edits.singletons[name] = row.id
        return True

    def _apply_cancel_rules(self, run: NewRun, trigger: StoredEvent) -> None:
        """For a run of this very pass, whose rules are armed too late to free its singleton key."""
        for rule in run.waits:
            for event in self._arrived.get(rule.event_name or "", ()):
                if rule.accepts(event, trigger):
                    self._edits.cancel_by(run.row.id, event)
                    return

    def _refuse(self, offer: Offer, kind: str, detail: str, run_id: str | None = None) -> None:
        self._record(offer.event.id, offer.function.id, kind, detail, run_id)
        for caller in offer.callers:
            self._edits.refuse_caller(caller, detail)

    def _record(
        self, event_id: str, function_id: int, kind: str, detail: str | None = None, run_id: str | None = None
    ) -> None:
        self._outcomes[event_id, function_id] = Outcome(event_id, function_id, kind, detail, run_id)


def _load_buckets(digests: list[str]) -> dict[str, Bucket]:
    return {row[0]: Bucket(*row) for row in sql.run("load_buckets", digests=digests)}
