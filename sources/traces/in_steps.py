"""Spans from inside a run of the engine's own. They nest under its steps, and change nothing else about the run."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import NamedTuple

from ulid import ULID

from events import payloads
from runs.models import Run, Source
from runs.usage import total_usage
from sources.problems import Refuse
from sources.store import short_key
from sources.traces import assemblies
from sources.traces.assemblies import Arrival, Held
from sources.traces.spans import Span
from sources.traces.sql import sql
from sources.traces.steps import as_step, insert_steps
from sources.traces.summaries import quiet_at

_CALL = "inngest.execution"  # the SDK's span around one call, which the run's own steps already show
_OF_A_CALL = re.compile("0[12][0-9a-f]{30}")  # a trace id that may be a ULID, until 2074
_UNTIL_SAVED = timedelta(seconds=1)  # the SDK sends a call's spans just before its answer


class RunSpan(NamedTuple):
    span: Span
    run_id: str
    function_id: int


def sort_by_attribute(environment_id: int, spans: Sequence[Span], refuse: Refuse) -> list[RunSpan]:
    named = [(span, payloads.storable(str(span.attributes.get("sdk.run.id", "")))[:100]) for span in spans]
    functions = _engine_runs(environment_id, {run_id for _, run_id in named})
    for span, run_id in named:
        if run_id not in functions:
            refuse(f"The sdk.run.id of span {span.span_id} names no run of the engine: {run_id!r}.")
    return [RunSpan(span, run_id, functions[run_id]) for span, run_id in named if run_id in functions]


def sort_by_trace(environment_id: int, spans: list[Span]) -> tuple[list[RunSpan], list[Span]]:
    """The engine's calls carry the run's id as their trace id, so an app's own exporter may send such spans too."""
    trace_ids = {span.trace_id for span in spans}
    run_ids = {one: str(ULID.from_hex(one)) for one in trace_ids if _OF_A_CALL.fullmatch(one)}
    functions = _engine_runs(environment_id, run_ids.values())
    if not functions:
        return [], spans
    owners = {trace_id: (run_id, functions[run_id]) for trace_id, run_id in run_ids.items() if run_id in functions}
    own = [RunSpan(span, *owners[span.trace_id]) for span in spans if span.trace_id in owners]
    return own, [span for span in spans if span.trace_id not in owners]


def add(environment_id: int, spans: Sequence[RunSpan]) -> None:
    counts = Counter(one.run_id for one in spans)
    held = assemblies.hold(environment_id, Source.ENGINE, [Arrival(one, one, False, n) for one, n in counts.items()])
    steps, step_keys, unplaced = [], set(), set()
    for span, run_id, function_id in spans:
        if span.name == _CALL:
            if span.origin.scope.startswith("inngest 3."):  # whose spans do not name their step
                unplaced.add(run_id)
            continue
        steps.append(step := as_step(span, environment_id, function_id, run_id, {"otel.parent_id": span.parent_id}))
        if isinstance(step_key := span.attributes.get("inngest.step.hash"), str):
            step.parent_key = short_key(step_key)
            step_keys.add(step.parent_key)
    using = {step.run_id for step in steps if step.has_tokens}
    with_tokens = _lock(using | {run_id for run_id in counts if held[run_id].has_tokens})
    insert_steps(steps)
    sql.run("nest_in_step", run_ids=list(counts), step_keys=list(step_keys))
    total_usage(with_tokens)
    assemblies.set_due((held[one], held[one].heard_at + _UNTIL_SAVED) for one in unplaced)


def find_steps(runs: Collection[Held]) -> None:
    """For spans that do not name their step. It is tried once more later, in case a step was slow to be saved."""
    if runs:
        with_tokens = _lock([held.id for held in runs if held.has_tokens])
        sql.run("find_steps_of_spans", ids=[held.id for held in runs])
        total_usage(with_tokens)
        assemblies.set_due((held, None if held.is_settled else quiet_at(held)) for held in runs)


def _lock(run_ids: Collection[str]) -> list[str]:
    """Only a run whose tokens are to be totalled, since the engine must wait meanwhile. As there, before its steps."""
    return Run.objects.among(run_ids).lock() if run_ids else []


def _engine_runs(environment_id: int, run_ids: Collection[str]) -> dict[str, int]:
    """Each with its function."""
    if not run_ids:
        return {}
    runs = Run.objects.among(run_ids).values_list("id", "function", "environment", "source")
    return {run_id: function for run_id, function, *owner in runs if owner == [environment_id, Source.ENGINE]}
