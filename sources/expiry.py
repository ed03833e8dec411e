"""Refusing history from before the point that deletion has reached. The charts may have counted it already."""

from runs.models import Retention
from ui.formats import format_minute


def why_expired(what: str, retention: Retention) -> str:
    assert retention.horizon
    return (
        f"{what} ended before {format_minute(retention.horizon)}, so it is past {retention.words} and was not stored. "
        "Another environment can take it."
    )
