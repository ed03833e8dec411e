import pytest

from access.audit import Actor
from runs.models import Run
from sources.temporal.ids import run_id_of
from sources.temporal.namespaces.actions import Settings, add_namespace
from sources.temporal.sync import follower
from tests.support.syncing import sync_now
from tests.support.waiting import wait_for
from tests.temporal.sync import workflows


class Followed:
    """A namespace that Stepwell has added, with the real follower stepped by the test."""

    def __init__(self, environment, namespace):
        self.environment, self.namespace = environment, namespace
        self.row = add_namespace(Actor(environment, "Test"), Settings(namespace.address, namespace.name))
        self.restart()

    def restart(self):
        self.follower = follower.Follower(self.row)

    def until(self, condition):
        return wait_for(lambda: self.follower.step() or condition())

    def runs(self, handle):
        return Run.objects.filter(id=run_id_of(self.environment.id, handle.run_id))

    def reaches(self, handle, status):
        return self.until(self.runs(handle).filter(status=status).first)

    def now(self, handle):
        return Run.objects.get(id=sync_now(self.row, handle.id, handle.run_id))


@pytest.fixture(autouse=True)
def quick_rounds(monkeypatch):
    monkeypatch.setattr(follower, "_LIST_SECONDS", 0.05)
    monkeypatch.setattr(follower, "_LEAST_TURN", follower.timedelta(seconds=0.05))


@pytest.fixture
def followed(environment, namespace):
    return Followed(environment, namespace)


@pytest.fixture
def worker(namespace):
    with namespace.worker(workflows.WORKFLOWS, workflows.ACTIVITIES):
        yield
        workflows.broken.clear()
