"""A minute's figures, in Datadog's names and within its limits."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from insights.metrics.figures import Exported, Names

# A point's key is its metric without the prefix, and then its tags, with spaces between.
Points = dict[str, float]
Series = dict[str, Any]

_COUNT, _GAUGE = 1, 3
_COUNTS = ("function.runs ", "steps.throughput ")
_MOST_BYTES = 500_000  # Datadog takes 512,000
_LONGEST_VALUE = 200 - len("function:")
_NOT_IN_A_TAG = re.compile(r"(?:[^\w:./-]|_)+")


def tag_value(name: str) -> str:
    """As Datadog would store it. Two series that differ only until then would overwrite each other there."""
    value = _NOT_IN_A_TAG.sub("_", name.lower()).rstrip("_:")
    if 0 < len(value.encode()) <= _LONGEST_VALUE:
        return value
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return value.encode()[: _LONGEST_VALUE - len(digest)].decode(errors="ignore") + digest


def environment_tag(environment: str) -> str:
    return f"env:{tag_value(environment)}"


def points_of(environment: str, found: Mapping[Names, Exported]) -> Points:
    """Counts of zero are left out, since Datadog charges for each series."""
    points: Points = {}
    for (app, function), figures in found.items():
        values: dict[str, float | None] = {f"function.runs status:{status}": n for status, n in figures.ended.items()}
        values["steps.throughput"] = figures.steps or None
        values["function.backlog"] = figures.backlog
        values["function.failure_rate"] = figures.failure_rate and 100 * figures.failure_rate
        for subject, durations in (("function", figures.run_ms), ("steps", figures.step_ms)):
            if durations:
                values |= {f"{subject}.duration.{name}": round(ms, 3) for name, ms in durations._asdict().items()}
        tags = f"{environment_tag(environment)} app:{app} function:{function}"
        points |= {f"{key} {tags}": value for key, value in values.items() if value is not None}
    return points


def changes(sent: Points, points: Points) -> Points:
    """Datadog keeps a point's last value. It cannot forget one, but a count that is no more can be made zero."""
    withdrawn: Points = {key: 0 for key in sent if key.startswith(_COUNTS)}
    return {key: value for key, value in (withdrawn | points).items() if sent.get(key) != value}


def payloads(prefix: str, moment: datetime, points: Points) -> Iterator[dict[str, Series]]:
    """Each is as many series as one request may carry, by their points' keys."""
    payload: dict[str, Series] = {}
    size = 0
    for key, value in points.items():
        series = _series(prefix, moment, key, value)
        length = len(json.dumps(series)) + len(", ")  # as the client writes it
        if size + length > _MOST_BYTES:
            yield payload
            payload, size = {}, 0
        payload[key] = series
        size += length
    if payload:
        yield payload


def _series(prefix: str, moment: datetime, key: str, value: float) -> Series:
    metric, *tags = key.split(" ")
    return {
        "metric": f"{prefix}.{metric}",
        "tags": tags,
        "points": [{"timestamp": int(moment.timestamp()), "value": float(value)}],
        **({"type": _COUNT, "interval": 60} if key.startswith(_COUNTS) else {"type": _GAUGE}),
        **({"unit": "millisecond"} if ".duration." in metric else {}),
    }
