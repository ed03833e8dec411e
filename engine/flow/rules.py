"""Which gates a function's calls must pass: one for each concurrency limit, and for a first call the throttle's."""

from engine.digests import short_digest
from engine.flow.keys import key_of
from engine.flow.rates import Rate
from engine.jobs import Job
from engine.protocol.flow import FlowOptions
from events.store import StoredEvent


class GateRules:
    def __init__(self, function_id: int, environment_id: int, flow: FlowOptions) -> None:
        self._function_id, self._throttle = function_id, flow.throttle
        owners = {"env": ("env", environment_id), "account": ("account",)}
        # A function's own two limits count apart, even where their keys give the same value.
        self._keys = [
            (owners.get(limit.scope or "", ("fn", function_id, place)), str(limit.key or ""))
            for place, limit in enumerate(flow.concurrency_limits)
        ]
        run_limits = [limit for limit in flow.run_concurrency or () if limit.slots]
        self._run_keys = [(("runs", function_id), str(limit.key or "")) for limit in run_limits]
        self.limits_runs = bool(run_limits)  # the last of a first call's slots then stays with the run
        self.slot_limits = [limit.slots for limit in (*flow.concurrency_limits, *run_limits)]
        self.rate: Rate | None = None
        if throttle := flow.throttle:
            self.rate = Rate.of(throttle.limit, throttle.period, throttle.limit + (throttle.burst or 0))
        # Of all but the numbers, which apply to the jobs already queued. A job with another needs its gates again.
        rules = (self._keys, self._run_keys, throttle and [str(throttle.key)])
        self.fingerprint = short_digest(rules) if any(rules) else 0

    def assign(self, job: Job, event: StoredEvent, is_first_call: bool) -> None:
        keys = [*self._keys, *(self._run_keys if is_first_call else ())]
        slots = [short_digest(owner, key_of("concurrency", source, event)) for owner, source in keys]
        throttle = None
        if self._throttle and is_first_call:
            throttle = short_digest("throttle", self._function_id, key_of("throttle", self._throttle.key, event))
        job.rules, job.slots, job.throttle = self.fingerprint, slots or None, throttle
