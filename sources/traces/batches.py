"""Adds one batch of spans to their runs, inside the caller's transaction."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from functools import cache

import msgspec

from sources import store
from sources.ids import derived_id
from sources.rows import AttemptRow
from sources.traces import assemblies, celery_tasks
from sources.traces.assemblies import Arrival, Held
from sources.traces.celery_tasks import TRIES, Place, task_of
from sources.traces.functions import UNNAMED
from sources.traces.spans import Span
from sources.traces.steps import as_step, insert_steps
from sources.traces.summaries import summarise

# A summary reads all of a run's steps. To keep the cost linear, a large run gets one only when it has grown by a share
# of its size, or has been left alone for many times as long as the summary takes.
_SMALL = 2_000
_GROWTH = 1.25
_PAUSE_PER_SPAN = timedelta(microseconds=100)


class Batch:
    def __init__(self, environment_id: int, source: str, spans: Sequence[Span]) -> None:
        self._environment_id, self._source = environment_id, source
        self._trace_run = cache(lambda trace_id: derived_id(environment_id, "trace", trace_id))
        self._task_run = cache(lambda task_id: derived_id(environment_id, "celery task", task_id))
        self._spans = [((self._trace_run(span.trace_id), span.span_id), span) for span in spans]
        self.held: dict[str, Held] = {}
        self._added = Counter[str]()
        self._urgent: set[str] = set()  # runs that need a summary now, whatever their size
        self._tries: dict[str, list[AttemptRow]] = defaultdict(list)

    def add(self) -> set[int]:
        """Returns the functions that may be unused now."""
        places = self._lock_and_place()
        in_traces = [(key[0], span) for key, span in self._spans if key not in places]
        in_tasks = [(places[key], span) for key, span in self._spans if key in places]
        roots = {run_id: span for run_id, span in in_traces if span.parent_id is None}
        # Only a trace's first root is urgent, or one with many would cost their square.
        heads = {run_id: span for run_id, span in roots.items() if not self.held[run_id].has_root}
        heads |= {place.run_id: span for place, span in in_tasks if place.parent_key is None}
        self._urgent.update(heads)
        functions = self._likely_functions(dict(in_traces), heads)

        # In this order: a new span may lie beneath one that is about to move, and one that moves may be repeated here.
        insert_steps([self._step(span, run_id, functions) for run_id, span in in_traces])
        self._adopt(places)
        self._add_to_tasks(in_tasks, functions)
        return self._summarise()

    def _lock_and_place(self) -> dict[celery_tasks.SpanKey, Place]:
        """Traces are locked before tasks."""
        traces = Counter(span.trace_id for _, span in self._spans)
        self._hold([Arrival(self._trace_run(trace_id), trace_id, False, count) for trace_id, count in traces.items()])
        with_tasks = {run_id for run_id, held in self.held.items() if held.has_tasks}
        places = celery_tasks.find_places(dict(self._spans), with_tasks, self._task_run)
        tasks = Counter(place.task_id for place in places.values())
        tasks.update({task_id: 0 for _, span in self._spans if (task_id := task_of(span, "apply_async"))})
        self._hold([Arrival(self._task_run(task_id), task_id, True, count) for task_id, count in tasks.items()])
        return places

    def _hold(self, arrivals: list[Arrival]) -> None:
        self.held |= assemblies.hold(self._environment_id, self._source, arrivals)
        self._added.update({arrival.run_id: arrival.span_count for arrival in arrivals})

    def _likely_functions(self, some_spans: dict[str, Span], heads: dict[str, Span]) -> dict[str, int]:
        """For each run. The summary corrects a wrong guess, but at the cost of writing the steps twice."""
        functions = {run_id: held.function_id for run_id, held in self.held.items() if held.function_id}
        names = {
            run_id: (span.origin.service, UNNAMED) for run_id, span in some_spans.items() if run_id not in functions
        }
        for run_id, span in heads.items():
            is_task = self.held[run_id].is_task
            if not (is_task and run_id in functions):
                names[run_id] = span.origin.service, celery_tasks.task_name(span.name) if is_task else span.name
        ids = store.function_ids(self._environment_id, self._source, names.values()) if names else {}
        return functions | {run_id: ids[name] for run_id, name in names.items()}

    def _step(self, span: Span, run_id: str, functions: dict[str, int]) -> AttemptRow:
        step = as_step(span, self._environment_id, functions[run_id], run_id)
        if (task_id := task_of(span, "apply_async")) and self._task_run(task_id) != run_id:
            step.child_run_id = self._task_run(task_id)
        return step

    def _adopt(self, places: dict[celery_tasks.SpanKey, Place]) -> None:
        left, joined = Counter[str](), Counter[str]()
        for trace, task, count, published in celery_tasks.adopt(places):
            left[trace] += count
            joined.update({task: count} | dict.fromkeys(published, 0))  # whose parent is this task from now on
        self._hold([Arrival(run_id, "", True, count) for run_id, count in joined.items()])
        self._urgent.update(
            trace for trace, count in left.items() if count >= self.held[trace].span_count * (_GROWTH - 1)
        )

    def _add_to_tasks(self, spans: list[tuple[Place, Span]], functions: dict[str, int]) -> None:
        """Tries are left to the summary, since the number of each depends on the others."""
        steps = []
        for place, span in spans:
            if place.step_key == TRIES:
                ids = {"otel.trace_id": span.trace_id, "otel.span_id": span.span_id}
                step = as_step(span, self._environment_id, functions[place.run_id], place.run_id, ids)
                step.attributes = msgspec.json.decode(step.attributes)  # type: ignore[arg-type]
                self._tries[place.run_id].append(step)
            else:
                steps.append(step := self._step(span, place.run_id, functions))
            step.step_key, step.parent_key = place.step_key, place.parent_key
        insert_steps(steps)

    def _summarise(self) -> set[int]:
        now, later = [], []
        for run_id, held in self.held.items():
            count = held.span_count
            if (
                count <= _SMALL
                or run_id in self._urgent
                or _size_class(count - self._added[run_id]) < _size_class(count)
            ):
                now.append(held)
            else:
                later.append((held, held.heard_at + count * _PAUSE_PER_SPAN))
        assemblies.set_due(later)
        return summarise(now, self._tries)


def _size_class(count: int) -> int:
    return int(math.log(max(count, 1), _GROWTH))
