"""The limits as the docs state them. They are not imported from the code, which is what is being checked."""

from collections.abc import Callable
from typing import NamedTuple

from bench.limits import trials
from bench.limits.user import User

KIB, MIB = 2**10, 2**20


class Limit(NamedTuple):
    what: str
    trial: Callable[[User, int], None]
    usual: int
    most: int
    words: str  # which the refusal must have
    far: int = 0  # a size far past the limit, if not ten times it
    near: float = 0  # how near to the limit the trial can aim, as a share of it, if not exactly
    is_bytes: bool = False

    @property
    def sizes(self) -> list[int]:
        """Usual, ten times that, at the limit, just past it and far past it."""
        margin = round(self.most * self.near)
        at = self.most - margin
        return [self.usual, min(10 * self.usual, at), at, self.most + (margin or 1), self.far or 10 * self.most]

    def label(self, size: int) -> str:
        unit, name = (MIB, " MiB") if size >= MIB else (KIB, " KiB")
        return f"{size / unit:,.4g}{name}" if self.is_bytes else f"{size:,}"


def in_bytes(*fields: object, **options: object) -> Limit:
    return Limit(*fields, **options, is_bytes=True)


LIMITS = [
    in_bytes("Event", trials.event_bytes, 30 * KIB, 3 * MIB, "3 MiB"),
    in_bytes("Event of nothing but numbers", trials.numbers_bytes, 30 * KIB, 3 * MIB, "3 MiB"),
    Limit("Characters in its name", trials.event_name, 20, 255, "255"),
    Limit("Events in a request", trials.events, 100, 5_000, "5,000", far=1_000_000),
    in_bytes("Request", trials.request_bytes, 256 * KIB, 32 * MIB, "32 MiB"),
    Limit("Levels of JSON", trials.json_depth, 8, 128, "128", far=1_000_000),
    Limit("Digits in an integer", trials.integer_digits, 20, 4_300, "4,300", far=3_000_000),
    in_bytes("Webhook delivery", trials.webhook_bytes, 30 * KIB, 3 * MIB, "3 MiB"),
    in_bytes("Invocation's payload", trials.invocation_bytes, 30 * KIB, 3 * MIB, "3 MiB"),
    Limit("Triggers", trials.triggers, 1, 10, "10", far=10_000),
    Limit("Cancel rules", trials.cancel_rules, 1, 5, "5", far=10_000),
    in_bytes("App's answer", trials.answer_bytes, 30 * KIB, 8 * MIB, "8 MiB"),
    in_bytes("Gateway's answer", trials.gateway_bytes, 30 * KIB, 4 * MIB, " MiB"),
    in_bytes("Step's output", trials.output_bytes, 30 * KIB, 4 * MIB, " MiB"),
    Limit("Steps in a run", trials.steps, 10, 1_000, "1,000"),
    in_bytes("Run's results", trials.state_bytes, 300 * KIB, 32 * MIB, "32 MiB", far=40 * MIB, near=0.001),
    Limit("Days of sleep", trials.sleep_days, 1, 366, "366"),
    in_bytes("Metadata update", trials.metadata_bytes, KIB, 64 * KIB, "64 KiB"),
    Limit("Metadata updates", trials.metadata_updates, 2, 100, "100", far=100_000),
    in_bytes("Run's metadata", trials.run_metadata_bytes, 10 * KIB, MIB, "1 MiB", far=1_280 * KIB, near=0.001),
    Limit("Defers", trials.defers, 1, 20, "20", far=10_000),
    Limit("Characters in an expression", trials.expression_length, 50, 8_192, "8,192"),
    Limit("Its levels", trials.expression_depth, 4, 64, "64", far=8_000),
    Limit("Its steps", trials.expression_steps, 100, 200_000, "200,000", far=400_000, near=0.001),
    Limit("Characters in its pattern", trials.pattern_length, 20, 1_024, "1,024", far=8_000),
    in_bytes("Realtime payload", trials.realtime_bytes, KIB, 512 * KIB, "512 KiB"),
    in_bytes("Realtime stream", trials.stream_bytes, 10 * KIB, 1_000 * KIB, "1,000 KiB"),
    Limit("Characters in a topic", trials.topic_name, 20, 1_000, "1,000"),
    Limit("Topics in a token", trials.topics, 2, 100, "100"),
    in_bytes("OTLP request", trials.trace_bytes, MIB, 64 * MIB, "64 MiB", far=256 * MIB),
    in_bytes("OTLP resource", trials.resource_bytes, KIB, 64 * KIB, "64 KiB"),
    in_bytes("Posted runs", trials.posted_bytes, 256 * KIB, 32 * MIB, "32 MiB"),
    in_bytes("Uploaded file", trials.upload_bytes, MIB, 256 * MIB, "256 MiB", far=512 * MIB),
    Limit("Files in an upload", trials.upload_files, 2, 100, "100"),
    in_bytes("One run in a file", trials.line_bytes, MIB, 128 * MIB, "128 MiB", far=250 * MIB, near=0.001),
    Limit("Ids in a bulk action", trials.bulk_ids, 50, 10_000, "10,000"),
    Limit("Rows in a page of the API", trials.page_size, 50, 1_000, "1000"),
    Limit("Characters in a search", trials.search_length, 30, 1_000, "1000"),
    Limit("Characters of SQL", trials.query_length, 500, 100_000, "100,000"),
    Limit("Rows from a query", trials.query_rows, 100, 10_000, "10,000", far=1_000_000),
    Limit("Characters in a cell", trials.cell_length, 100, 100_000, "100,000", far=10_000_000),
    Limit("Characters in a result", trials.result_length, 100_000, 16_000_000, "16,000,000", near=0.001),
    Limit("MB of a query's files", trials.query_files, 10, 256, "256", near=0.1),
    Limit("MB of a query's memory", trials.query_memory, 10, 512, "512", near=0.3),
]
