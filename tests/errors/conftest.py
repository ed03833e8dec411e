import pytest

from tests.support.history import add_function


@pytest.fixture
def pay(environment):
    return add_function(environment, "pay")
