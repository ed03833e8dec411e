import pytest

from runs.bulk import work
from runs.models import BulkAction
from tests.support.engine import errored, function, ran


class Incident:
    """Runs that charged a card and then failed to send an email, and the JSON API to mend them with."""

    def __init__(self, client, engine):
        self.client, self.engine = client, engine
        engine.register(function(retries=0))

    def fail(self, count):
        for number in range(count):
            self.engine.send(data={"order": number})
        return [self.fail_email(call).id for call in self.engine.claim()]

    def fail_email(self, call):
        (call,) = self.engine.answer(call, [ran("charge-card")])
        return self.engine.fail(*self.engine.answer(call, [errored("email")]))

    def post(self, path="", **body):
        return self.client.post(f"/api/bulk{path}", body, content_type="application/json")

    def start(self, action="replay", **body):
        body = body if "run_ids" in body else {"filter": {"status": "failed"}, **body}
        response = self.post(action=action, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def advance(self, started):
        work.advance(started["id"])
        return self.get(started)

    def finish(self, started):
        work.finish(BulkAction.objects.get(id=started["id"]))
        return self.get(started)

    def get(self, started, path="", **query):
        return self.client.get(f"/api/bulk/{started['id']}{path}", query).json()


@pytest.fixture
def incident(client, engine):
    return Incident(client, engine)
