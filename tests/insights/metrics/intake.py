"""A stand-in for Datadog's metrics intake, which refuses whatever the published API does not allow."""

import gzip
import json
import re
import time

from datadog_api_client import Configuration
from datadog_api_client.model_utils import validate_and_convert_types
from datadog_api_client.v2.model.metric_payload import MetricPayload

from tests.support.upstream import Upstream

KEY = "0123456789abcdef0123456789abcdef"


class Intake(Upstream):
    def __init__(self):
        super().__init__(self._answer)
        self.received = []  # (metric, tags, timestamp, value), in order
        self.before = lambda request: None  # may answer in its place

    def held(self, minute):
        """What Datadog would have for that minute: the last value of each point."""
        return {(metric, tags): value for metric, tags, at, value in self.received if at == minute.timestamp()}

    def _answer(self, request):
        if answer := self.before(request):
            return answer
        if request.headers["DD-API-KEY"] != KEY:
            return 403, {"errors": ["Forbidden"]}
        text = gzip.decompress(request.body)
        if len(text) > 512_000:  # the limit for a plain payload, so that a proxy may unpack it
            return 413, {"errors": ["Payload too large"]}
        series = json.loads(text)["series"]
        try:
            assert (request.method, request.path) == ("POST", "/api/v2/series")
            # The client's models are generated from the OpenAPI document. They are slow, so they get a sample.
            sample = {"series": json.loads(json.dumps(series[:20]))}
            parsed = validate_and_convert_types(sample, (MetricPayload,), ["body"], True, True, Configuration())
            assert not parsed._unparsed
            for one in series:
                _check(one)
        except (AssertionError, TypeError) as error:
            return 400, {"errors": [str(error)]}
        for one in series:
            self.received += [(one["metric"], frozenset(one["tags"]), *point.values()) for point in one["points"]]
        return 202, {"errors": []}


def _check(series):
    assert re.fullmatch(r"[A-Za-z][A-Za-z0-9_.]{0,199}", series["metric"]), series
    assert series["type"] == 3 or (series["type"], series["interval"]) == (1, 60), series
    assert (series["type"] == 1) == series["metric"].endswith((".runs", ".throughput")), series
    for tag in series["tags"]:
        assert re.fullmatch(r"[a-z][\w:./-]{0,199}(?<![:_])", tag), tag
        assert tag == tag.lower().replace("__", "_"), tag
    for point in series["points"]:
        assert -600 <= time.time() - point["timestamp"] <= 3600, point
