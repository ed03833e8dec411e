import pytest

from tests.insights.metrics.intake import Intake


@pytest.fixture(autouse=True)
def intake(settings):
    """For every test here, so that none can reach the real service."""
    with Intake() as running:
        settings.DATADOG_URL = running.url
        yield running
