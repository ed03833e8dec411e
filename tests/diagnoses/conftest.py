import pytest

from runs.models import Heartbeat


@pytest.fixture
def engine(engine):
    """With its roles alive, as in a running system."""
    for role in ("engine", "worker"):
        Heartbeat.beat(role)
    return engine
