"""What a supervisor and its roles know of each other, in memory that they share."""

import ctypes
from collections.abc import Iterable
from multiprocessing.sharedctypes import RawValue


class Pulse(ctypes.Structure):
    """A role counts `beats` up for as long as it is not hung."""

    _fields_ = [("beats", ctypes.c_uint64), ("is_ready", ctypes.c_bool)]
    beats: int
    is_ready: bool


class Pulses:
    def __init__(self, roles: Iterable[str]) -> None:
        self.of: dict[str, Pulse] = {role: RawValue(Pulse) for role in roles}
        self._is_stopping = RawValue(ctypes.c_bool)

    @property
    def is_stopping(self) -> bool:
        return self._is_stopping.value

    def announce_stop(self) -> None:
        self._is_stopping.value = True

    def unready(self) -> list[str]:
        return [role for role, pulse in self.of.items() if not pulse.is_ready]


local = Pulses(())  # in a role's process, those of its supervisor
