"""Times that Python takes, and PostgreSQL or a time zone may not."""

import pytest

from tests.support.engine import errored


@pytest.mark.parametrize(
    ("moment", "is_fit"), [("2030-01-31T12:00:00+23:59", True), ("0001-01-01T00:00:00+14:00", False)]
)
def test_a_time_is_read_in_utc_or_refused(client, engine, moment, is_fit):
    (call,) = engine.answer(engine.start(retries=0), [errored("email")])
    run = engine.fail(call)
    client.raise_request_exception = False
    pages, as_json = f"/env/dev/functions/{run.function_id}", {"content_type": "application/json"}
    answers = {
        "ticks": client.get(f"{pages}/ticks/", {"until": moment}),
        "dismiss": client.post(f"/env/dev/runs/{run.id}/dismiss/", {"note": "Known", "seen_at": moment}),
        "replay": client.post(f"/env/dev/runs/{run.id}/replay/", {"seen_at": moment}),
        "backfill": client.post(f"{pages}/backfill/", {"since": moment, "until": moment}),
        "API backfill": client.post("/api/functions/work/backfill", {"since": moment}, **as_json),
        "API replay": client.post(f"/api/runs/{run.id}/replay", {"seen_at": moment}, **as_json),
    }
    expected = (200, 302, 409) if is_fit else (400,)
    assert {name: answer.status_code for name, answer in answers.items() if answer.status_code not in expected} == {}
