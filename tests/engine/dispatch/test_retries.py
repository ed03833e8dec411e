from datetime import UTC, datetime, timedelta

import pytest

from engine.dispatch.retries import RetryPolicy

NOON = datetime(2026, 3, 12, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("attempt", "jitter", "retry_after", "seconds"),
    [
        (0, 0, None, 15),
        (0, 1, None, 45),
        (3, 0, None, 120),
        (19, 0, None, 7200),
        (0, 1, "90", 90),
        (0, 1, "2026-03-12T12:00:07Z", 7),
        (0, 1, "0", 1),
        (0, 1, "9999999", 86_400),
        (1, 0, "whenever", 30),
    ],
)
def test_when_the_next_attempt_is_due(attempt, jitter, retry_after, seconds):
    assert RetryPolicy(None, lambda: jitter).retry_at(attempt, NOON, retry_after) == NOON + timedelta(seconds=seconds)
