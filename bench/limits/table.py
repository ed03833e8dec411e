"""The limits as the docs state them. They are not imported from the code, which is what is being checked."""

from collections.abc import Callable
from typing import NamedTuple

from bench.limits.trials import console, events, functions, queries, realtime, runs, sources
from bench.limits.user import User

KIB, MIB = 2**10, 2**20


class Limit(NamedTuple):
    what: str
    trial: Callable[[User, int], None]
    usual: int
    most: int = 0  # with none, it is tried at a hundred times the usual size
    words: str = ""  # which the refusal must have
    far: int = 0  # a size far past the limit, if not ten times it
    near: float = 0  # how near to the limit the trial can aim, as a share of it, if not exactly
    is_bytes: bool = False
    adds_up: bool = False  # what it makes stays, so each size adds only what the last one lacked

    @property
    def sizes(self) -> list[int]:
        """Usual, ten times that, at the limit, just past it and far past it."""
        if not self.most:
            return [self.usual, 10 * self.usual, 100 * self.usual]
        margin = round(self.most * self.near)
        at = self.most - margin
        return [self.usual, min(10 * self.usual, at), at, self.most + (margin or 1), self.far or 10 * self.most]

    @property
    def subject(self) -> str:
        """Each has a server of its own."""
        return self.trial.__module__.rpartition(".")[2]

    def is_passed_by(self, size: int) -> bool:
        return 0 < self.most < size

    def label(self, size: int) -> str:
        unit, name = (MIB, " MiB") if size >= MIB else (KIB, " KiB")
        return f"{size / unit:,.4g}{name}" if self.is_bytes else f"{size:,}"


def in_bytes(*fields: object, **options: object) -> Limit:
    return Limit(*fields, **options, is_bytes=True)


LIMITS = [
    in_bytes("Event", events.event_bytes, 30 * KIB, 3 * MIB, "3 MiB"),
    in_bytes("Event of nothing but numbers", events.numbers_bytes, 30 * KIB, 3 * MIB, "3 MiB"),
    Limit("Characters in an event's name", events.event_name, 20, 255, "255"),
    Limit("Events in a request", events.events, 100, 5_000, "5,000", far=1_000_000),
    in_bytes("Request to the event API", events.request_bytes, 256 * KIB, 32 * MIB, "32 MiB"),
    Limit("Levels of JSON", events.json_depth, 8, 128, "128", far=1_000_000),
    Limit("Digits in an integer", events.integer_digits, 20, 4_300, "4,300", far=3_000_000),
    Limit("Sessions of an event", events.sessions, 1, 5, "5", far=100_000),
    in_bytes("Webhook delivery", events.webhook_bytes, 30 * KIB, 3 * MIB, "3 MiB", near=0.001),
    in_bytes("Webhook delivery of a list", events.webhook_list_bytes, 30 * KIB, 3 * MIB, "3 MiB", near=0.001),
    in_bytes("Invocation's payload", functions.invocation_bytes, 30 * KIB, 3 * MIB, "3 MiB"),
    Limit("Triggers", functions.triggers, 1, 10, "10", far=10_000),
    Limit("Cancel rules", functions.cancel_rules, 1, 5, "5", far=10_000),
    Limit("Concurrency limits", functions.concurrency_limits, 1, 2, "two", far=1_000),
    Limit("Seconds of jitter", functions.jitter_seconds, 10, 300, "5 minutes"),
    Limit("Days of debounce", functions.debounce_days, 1, 7, "7 days"),
    Limit("Days of throttle", functions.throttle_days, 1, 366, "8,784 hours"),
    Limit("Hours of rate limit", functions.rate_limit_hours, 1, 24, "24 hours"),
    Limit("Events in a batch", functions.batch_events, 100, 10_000, "10,000", far=15_000),
    in_bytes("Batch", functions.batch_bytes, 256 * KIB, 10 * MIB, "160 events", far=20 * MIB, near=0.007),
    Limit("Characters in an expression", functions.expression_length, 50, 8_192, "8,192"),
    Limit("Levels of an expression", functions.expression_depth, 4, 64, "64", far=8_000),
    Limit("Steps of an expression", functions.expression_steps, 100, 200_000, "200,000", far=250_000, near=0.001),
    Limit("Characters in a pattern", functions.pattern_length, 20, 1_024, "1,024", far=8_000),
    Limit("Functions in an app", functions.functions, 50),
    Limit("Retries", runs.retries, 2, 20, "20 times"),
    in_bytes("App's answer", runs.answer_bytes, 30 * KIB, 8 * MIB, "8 MiB"),
    in_bytes("Checkpoint", runs.checkpoint_bytes, 30 * KIB, 8 * MIB, "8 MiB"),
    in_bytes("Gateway's answer", runs.gateway_bytes, 30 * KIB, 4 * MIB, " MiB"),
    in_bytes("Step's output", runs.output_bytes, 30 * KIB, 4 * MIB, " MiB"),
    Limit("Steps in a run", runs.steps, 10, 1_000, "1,000"),
    Limit("Parallel steps", runs.parallel_steps, 10, 1_000, "1,000"),
    in_bytes("Run's results", runs.state_bytes, 300 * KIB, 32 * MIB, "32 MiB", far=40 * MIB, near=0.001),
    Limit("Days of sleep", runs.sleep_days, 1, 366, "366"),
    in_bytes("Metadata update", runs.metadata_bytes, KIB, 64 * KIB, "64 KiB"),
    Limit("Metadata updates", runs.metadata_updates, 2, 100, "100", far=100_000),
    in_bytes("Run's metadata", runs.run_metadata_bytes, 10 * KIB, MIB, "1 MiB", far=1_280 * KIB, near=0.001),
    Limit("Defers", runs.defers, 1, 20, "20", far=10_000),
    in_bytes("Realtime payload", realtime.realtime_bytes, KIB, 512 * KIB, "512 KiB"),
    in_bytes("Realtime stream", realtime.stream_bytes, 10 * KIB, 1_000 * KIB, "1,000 KiB"),
    Limit("Characters in a topic", realtime.topic_name, 20, 1_000, "1,000"),
    Limit("Topics in a token", realtime.topics, 2, 100, "100"),
    in_bytes("OTLP request", sources.trace_bytes, MIB, 64 * MIB, "64 MiB", far=256 * MIB),
    in_bytes("OTLP resource", sources.resource_bytes, KIB, 64 * KIB, "64 KiB"),
    Limit("Levels of an OTLP attribute", sources.attribute_depth, 2, 32, "32", far=100),
    in_bytes("Posted runs", sources.posted_bytes, 256 * KIB, 32 * MIB, "32 MiB"),
    in_bytes("Uploaded file", sources.upload_bytes, MIB, 256 * MIB, "256 MiB", far=512 * MIB),
    Limit("Files in an upload", sources.upload_files, 2, 100, "100"),
    in_bytes("One run in a file", sources.line_bytes, MIB, 128 * MIB, "128 MiB", far=250 * MIB, near=0.001),
    Limit("Spans in a trace", sources.trace_spans, 200),
    Limit("Spans in a Jaeger trace", sources.jaeger_spans, 200),
    Limit("Events in a Temporal history", sources.history_events, 500),
    Limit("Steps in a posted run", sources.reported_steps, 200),
    Limit("Characters of SQL", queries.query_length, 500, 100_000, "100,000"),
    Limit("Rows from a query", queries.query_rows, 100, 10_000, "10,000", far=1_000_000),
    Limit("Characters in a cell", queries.cell_length, 100, 100_000, "100,000", far=10_000_000),
    Limit("Characters in a result", queries.result_length, 100_000, 16_000_000, "16,000,000", near=0.001),
    Limit("MB of a query's files", queries.query_files, 10, 256, "256", near=0.1),
    Limit("MB of a query's memory", queries.query_memory, 10, 512, "more memory", near=0.3),
    Limit("Seconds of a query", queries.query_seconds, 1, 15, "15 seconds"),
    Limit("Queries at once", queries.queries_at_once, 1, 4, "4", far=8),
    Limit("Ids in a bulk action", console.bulk_ids, 50, 10_000, "10,000"),
    Limit("Characters in a reason", console.reason_length, 50, 1_000, "1000"),
    Limit("Runs in a canary", console.canary_runs, 5, 500, "500"),
    Limit("Days of retention", console.retention_days, 30, 3_650, "3650"),
    Limit("Rows in a page of the API", console.page_size, 50, 1_000, "1000"),
    Limit("Characters in a search", console.search_length, 30, 1_000, "1000"),
    # These go last, since the worker would go on evaluating them.
    Limit("Alert channels", console.channels, 1, 20, "20 channels", adds_up=True),
    Limit("Alert rules", console.alert_rules, 10, 1_000, "1,000 rules", adds_up=True),
]
