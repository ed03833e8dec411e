import pytest

from insights.alerts.sending import calls, courier
from tests.alerts.watching import Watch
from tests.support.history import add_function


@pytest.fixture
def watch(environment):
    return Watch(environment)


@pytest.fixture
def pay(environment):
    return add_function(environment, "pay")


@pytest.fixture
def quick_courier(monkeypatch):
    """The real calls, without a process for each."""
    monkeypatch.setattr(calls, "run_courier", courier.carry_out)
