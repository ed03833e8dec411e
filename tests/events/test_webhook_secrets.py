"""Finding a webhook by its secret, as a web process does that did not make the change itself."""

from types import SimpleNamespace

import pytest

from access.audit import Actor
from access.models import Environment
from events.models import Webhook
from events.webhooks import secret_urls
from events.webhooks.actions import create_webhook, delete_webhook
from events.webhooks.forms import WebhookForm


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100, monotonic=lambda: clock.now)
    monkeypatch.setattr(secret_urls, "time", clock)
    return clock


@pytest.fixture
def find(clock):
    """With the database's work done on this thread, where its queries can be counted."""
    directory = secret_urls.Directory()

    async def run(work, *arguments):
        work(*arguments)

    def find(secret):
        with pytest.raises(StopIteration) as ended:
            directory.find(secret, SimpleNamespace(run=run)).send(None)
        return ended.value.value

    return find


def create(environment, label="Shop"):
    webhook, url = create_webhook(Actor(environment, "Test"), WebhookForm({"label": label, "event_name": "shop"}))
    return webhook, url.rpartition("/")[2]


def test_a_new_url_works_at_once_and_is_not_stored(environment, find):
    assert find("anything") is None
    webhook, secret = create(environment)
    assert find(secret) == webhook
    assert secret[:16] not in str(list(Webhook.objects.values()))


def test_wrong_and_revoked_secrets_cost_no_query_each(environment, find, clock, django_assert_num_queries):
    webhooks, secrets = zip(*(create(environment, label) for label in "abc"), strict=True)
    assert find(secrets[0]) == webhooks[0]
    delete_webhook(Actor(environment, "Test"), webhooks[0])
    delete_webhook(Actor(environment, "Test"), webhooks[1])
    clock.now += 2
    with django_assert_num_queries(2):
        for number in range(20):
            assert [find(wrong) for wrong in (*secrets[:2], f"{number:044}", "", "é")] == [None] * 5
            assert find(secrets[2]) == webhooks[2]


def test_a_url_outlives_a_change_of_the_secret_key(environment, find, settings):
    webhook, secret = create(environment)
    settings.SECRET_KEY = "another"
    assert find(secret) == webhook


def test_another_environment_cannot_see_or_delete_a_webhook(client, environment):
    webhook, _ = create(Environment.objects.create(name="other"))
    assert client.get("/api/webhooks").json()["items"] == []
    assert client.delete(f"/api/webhooks/{webhook.id}").status_code == 404
