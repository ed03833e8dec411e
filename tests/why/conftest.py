from datetime import timedelta

import pytest
from django.utils import timezone

from runs.models import Heartbeat
from runs.why.answers import needing_attention


@pytest.fixture
def engine(engine):
    """One that counts as alive for as long as the test lasts."""
    Heartbeat.beat("engine")
    Heartbeat.objects.update(seen_at=timezone.now() + timedelta(hours=1))
    return engine


@pytest.fixture
def why(client):
    """A run's diagnoses, as the API gives them."""

    def read(run_id):
        run = client.get(f"/api/runs/{run_id}").json()
        assert run["why"] == (run["diagnoses"][0]["sentence"] if run["diagnoses"] else None)
        return run["diagnoses"]

    return read


@pytest.fixture
def attention(environment):
    return lambda: {found.kind: found.sentence for found in needing_attention(environment)}
