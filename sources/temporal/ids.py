"""How runs and their links are named, the same whether a history comes from a file or from a live namespace."""

import re

from sources.ids import derived_id

_REPLAY = re.compile(r"Stepwell, replaying (\S+)( with an edit)?")


def run_id_of(environment_id: int, temporal_run_id: str) -> str:
    """Temporal's run ids are UUIDs, so they differ between workflows, namespaces and clusters."""
    return derived_id(environment_id, "temporal", temporal_run_id)


def replay_identity(temporal_run_id: str, is_edited: bool = False) -> str:
    """The `identity` with which to start a replay of that run. The link is then in the new run's own history."""
    return f"Stepwell, replaying {temporal_run_id}{' with an edit' if is_edited else ''}"


def replayed_by(identity: str) -> tuple[str, bool] | None:
    """What `replay_identity` was given."""
    found = _REPLAY.fullmatch(identity)
    return (found[1], bool(found[2])) if found else None
