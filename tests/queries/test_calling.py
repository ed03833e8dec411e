"""`POST /api/insights` and `stepwell sql`."""

import json

from access.keys import digest_of, forget_keyring
from access.models import Environment, Key, Role
from tests.support.queries import add_event
from tests.support.server import stepwell

LONG = 1234567890123456789


def test_a_token_names_the_environment_and_errors_are_400s(client, environment, settings):
    other = Environment.objects.create(name="other")
    add_event(environment, "mine")
    add_event(other, "theirs")
    Key.objects.create(environment=other, kind=Key.Kind.API, digest=digest_of(Key.Kind.API, "token"), role=Role.VIEWER)
    settings.DEV_MODE = False
    forget_keyring()

    def post(body, token="token"):
        return client.post("/api/insights", body, "application/json", headers={"Authorization": f"Bearer {token}"})

    answer = post({"sql": "SELECT event_name FROM events"}).json()
    assert (answer["columns"], answer["rows"], answer["truncated"]) == (["event_name"], [["theirs"]], False)
    assert post({"sql": "SELECT 1"}, "wrong").status_code == 401
    typo = post({"sql": "SELECT 1,\n nope"})
    assert (typo.status_code, typo.json()["position"], typo.json()["line"], typo.json()["column"]) == (400, 12, 2, 2)
    for body, cause in (({"query": "SELECT 1"}, "unknown field"), ({"sql": 1}, "Expected `str`"), ("SELECT", "JSON")):
        refused = post(body)
        assert refused.status_code == 400
        assert cause in refused.json()["error"]


def test_live_data_through_the_api_and_the_command(server):
    event_id = server.send("insights/asked", {"id": LONG, "note": "=1+1 \x1b[2J"})
    query = f"-- what came\nSELECT data->'id' AS id, data->>'note' AS note FROM events WHERE event_id = '{event_id}';"
    assert server.http.post("/api/insights", json={"sql": query}).json()["rows"] == [[LONG, "=1+1 \x1b[2J"]]

    def run(*arguments, **options):
        return stepwell("sql", *arguments, "--data-dir", server.data_dir, **options)

    assert run(query).stdout.splitlines() == ["id                   note", f"{LONG}  =1+1  [2J"]
    assert run("--format", "csv", input=f"\ufeff{query}").stdout.splitlines() == ["id,note", f"{LONG},'=1+1 \x1b[2J"]
    many = run("SELECT generate_series(1, 1000000000)", "--format", "json")
    assert (len(json.loads(many.stdout)["rows"]), many.stderr[:10]) == (10_000, "Truncated:")
    typo = run("SELECT 1,\n\tnope")
    assert typo.returncode == 1
    assert typo.stderr.splitlines() == ['Error: Column "nope" does not exist.', "Line 2:  nope", "         ^"]
