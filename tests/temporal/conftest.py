import pytest

from tests.support.directories import scratch_directory
from tests.support.temporal import TemporalServer


@pytest.fixture(scope="session")
def temporal_server():
    """One dev server. A test that stops it must start it again."""
    with scratch_directory() as directory, TemporalServer(directory) as running:
        yield running


@pytest.fixture
def namespace(temporal_server):
    """A new, empty namespace."""
    return temporal_server.namespace()
