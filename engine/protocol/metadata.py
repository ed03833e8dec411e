"""Metadata that an app attaches to a run or a step: named groups of values, each changed by one of four operations."""

from typing import Any, Literal

import msgspec

from engine.protocol.fields import Name


class Update(msgspec.Struct):
    kind: Name
    op: Literal["merge", "set", "delete", "add"] = "merge"
    values: dict[str, Any] = {}
    scope: str = "step"

    def applied_to(self, current: dict[str, Any]) -> dict[str, Any]:
        if self.op == "delete":
            return {key: value for key, value in current.items() if key not in self.values}
        if self.op == "add":
            return current | {key: _add(current.get(key), value) for key, value in self.values.items()}
        return self.values if self.op == "set" else current | self.values


def _add(current: Any, more: Any) -> Any:
    if not _is_addable(current):
        return more
    return current + more if _is_addable(more) else current


def _is_addable(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300  # so that a sum is never infinite
