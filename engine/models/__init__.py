"""The engine's working state. A row here lasts only while it may affect a run; history is in the execution tables."""

from engine.models.gates import Gate, Gatekeeper, Lane
from engine.models.probes import Probe
from engine.models.routing import Bucket, Cancellation, Hold, Router, Schedule
from engine.models.work import Deferral, Job, Name, Wait, WaitShape

__all__ = [
    "Bucket",
    "Cancellation",
    "Deferral",
    "Gate",
    "Gatekeeper",
    "Hold",
    "Job",
    "Lane",
    "Name",
    "Probe",
    "Router",
    "Schedule",
    "Wait",
    "WaitShape",
]
