import pytest


@pytest.fixture
def closed(settings, environment):
    settings.DEV_MODE = False
