"""What each service is sent, through Apprise's own plugins."""

import json
import re
import time
from urllib.parse import unquote_plus

import pytest
import requests
from apprise.plugins import pagerduty
from apprise.plugins.base import NotifyBase
from apprise.plugins.slack import NotifySlack
from msgspec.structs import replace

from console.settings import PRIVATE_NETWORKS
from insights.alerts.sending.calls import run_courier
from insights.alerts.sending.courier import carry_out
from insights.alerts.sending.messages import Errand, Message, Outcome
from insights.alerts.sending.services import BadUrl, service_of
from tests.alerts.watching import MailServer
from tests.support.upstream import Upstream

MARKUP = "<!channel> <https://example.com|click> <b>&"
FIRING = Message("firing", f"Firing: {MARKUP}\r\nBcc: x@example.com", MARKUP, "dev", "A1", "http://s/a", "http://s/r")


def send(url, message=FIRING):
    return carry_out(Errand(url, message, []))


def bodies(upstream):
    return [json.loads(request.body) for request in upstream.requests]


@pytest.mark.parametrize("options", ["", "?format=markdown", "?blocks=yes"])
def test_slack_reads_no_markup_in_users_text(monkeypatch, options):
    with Upstream(lambda _: (200, b"ok")) as slack:
        monkeypatch.setattr(NotifySlack, "webhook_url", slack.url)
        assert send(f"https://hooks.slack.com/services/T1/B2/s3cret{options}") == Outcome()
    (request,) = slack.requests
    assert request.path == "/T1/B2/s3cret"
    assert b"&lt;!channel&gt;" in request.body
    assert b"<" not in request.body


def test_slack_s_refusal_is_named(monkeypatch):
    with Upstream(lambda _: (200, {"ok": False, "error": "channel_not_found"})) as slack:
        monkeypatch.setattr(NotifySlack, "api_url", slack.url + "/{}")
        assert send("slack://xoxb-1-s3cret/#ops").error == "It answered channel_not_found."


def test_pagerduty_gets_one_incident_which_the_resolve_closes(monkeypatch):
    monkeypatch.setattr(pagerduty.NotifyPagerDuty, "request_rate_per_sec", 0)
    with Upstream(lambda _: (202, {})) as service:
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", service.url)
        for change in ({}, {"text": "x" * 5000}, {"status": "resolved"}, {"status": "test", "alert_id": "T"}):
            assert send(
                "pagerduty://Key123?action=trigger&dedup=mine&overflow=split", replace(FIRING, **change)
            ).is_sent
    sent = bodies(service)
    assert [(one["event_action"], one["dedup_key"].removeprefix("stepwell-")) for one in sent] == [
        *[("trigger", "A1")] * 2,
        ("resolve", "A1"),
        ("trigger", "T"),
        ("resolve", "T"),
    ]
    assert (sent[0]["routing_key"], sent[0]["links"]) == ("Key123", [{"href": "http://s/r"}])
    assert len(sent[1]["payload"]["summary"]) <= 1024


@pytest.fixture
def outside(monkeypatch):
    """Takes the calls meant for any service."""
    deliver = requests.Session.send
    with Upstream(lambda _: (200, {"ok": True, "status": 1, "requestId": "r"})) as service:

        def divert(session, request, **options):
            request.url = service.url + request.path_url
            return deliver(session, request, **options | {"proxies": {}})

        monkeypatch.setattr(requests.Session, "send", divert)
        monkeypatch.setattr(NotifyBase, "throttle", lambda *_, **__: None)
        yield service


TEAMS = "https://x.ab.environment.api.powerplatform.com:443/powerautomate/automations/direct/workflows/abc"
CHATS = {
    "Discord": "https://discord.com/api/webhooks/123/s3cret",
    "Teams": f"{TEAMS}/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=s3cret",
    "Google Chat": "https://chat.googleapis.com/v1/spaces/AAA/messages?key=k&token=s3cret",
    "Mattermost": "mmosts://chat.example.com/s3cret",
    "Telegram": "tgram://123:s3cret/456?format=markdown",
    "Opsgenie": "opsgenie://s3cret",
}
PLAIN = {
    "ntfy": "https://ntfy.sh/s3cret",
    "Gotify": "gotifys://push.example.com/s3cret?format=markdown",
    "Pushover": "pover://user@s3cret?format=html",
    "PagerDuty": "pagerduty://s3cret",
}


@pytest.mark.parametrize(("name", "url"), (CHATS | PLAIN).items())
def test_each_service_gets_whole_links_and_no_markup_that_acts(outside, name, url):
    acts = ["@everyone", "](https", "<a href", "<at>", "<users/all>", "<@1>"]
    text = '@everyone [pay](https://example.com) <a href="https://example.com">pay</a> <at>x</at> <users/all> <@1> '
    message = replace(FIRING, title=text, text=text + "long " * 2000, evidence_url="http://s/r?min_active=1s")
    assert (service_of(url), send(url, message)) == (name, Outcome())
    (request,) = outside.requests
    sent = unquote_plus(request.body.decode())
    assert "Evidence: http://s/r?min_active=1s" in sent
    assert "In Stepwell: http://s/a" in sent
    assert [one for one in acts if one in sent] == ([] if name in CHATS else acts)
    assert not re.search("apprise|html=|text/markdown", sent, re.IGNORECASE)


def test_opsgenie_gets_one_alert_which_the_resolve_closes(outside):
    for change in ({}, {"status": "resolved"}, {"status": "test", "alert_id": "T"}):
        assert send("opsgenie://s3cret?action=note&alias=mine", replace(FIRING, **change)) == Outcome()
    assert [(one.path, json.loads(one.body).get("alias")) for one in outside.requests] == [
        ("/v2/alerts", "stepwell-A1"),
        ("/v2/alerts/stepwell-A1/close?identifierType=alias", None),
        ("/v2/alerts", "stepwell-T"),
        ("/v2/alerts/stepwell-T/close?identifierType=alias", None),
    ]


def test_mail_is_plain_text_and_a_bad_recipient_is_no_reason_to_repeat_it():
    with MailServer() as server:
        assert (
            run_courier(Errand(f"{server.url}&to=ops@example.com&format=html", FIRING, PRIVATE_NETWORKS)) == Outcome()
        )
        partly = send(f"{server.url}&to=ops@example.com&cc=nobody@example.com")
        refused = send(f"{server.url}&to=nobody@example.com")
    mail = server.mails[0]
    assert (mail.get_content_type(), mail["Bcc"], mail["To"]) == ("text/plain", None, "ops@example.com")
    assert mail["Subject"] == f"Firing: {MARKUP} Bcc: x@example.com"
    assert mail.get_content().startswith(MARKUP)
    assert partly.error == refused.error == "The mail server refused a recipient."
    assert (partly.is_sent, refused.is_sent) == (True, False)


def test_a_webhook_is_called_at_its_url_as_given():
    with Upstream(lambda request: (302 if "moved" in request.path else 204, b"", {"Location": "/"})) as receiver:
        assert send(f"{receiver.url}/in/a%2Fb:c@d/?template=1&format=x%26y%20z&format") == Outcome()
        assert send(f"{receiver.url.replace('http', 'json')}/?+X-Key=abc") == Outcome()
        assert send(f"{receiver.url}/moved").error.startswith("It answered 302")
    assert receiver.requests[0].path == "/in/a%2Fb:c@d/?template=1&format=x%26y%20z&format"
    assert receiver.requests[1].headers["X-Key"] == "abc"
    assert bodies(receiver)[0].items() >= {"status": "firing", "alert_id": "A1", "evidence_url": "http://s/r"}.items()
    assert send(f"{receiver.url}/s3cret").error == "It refused the connection."


@pytest.mark.parametrize(
    "url",
    [
        "syslog://s3cret",
        "dbus://",
        "s3cret",
        "slack://s3cret",
        "slack://T1/B2/s3cret?Template=message.json",
        "https://hooks.slack.com/s3cret",
        "mailto://u:s3cret@example.com?pgpprv=key.asc",
        "mailto://u:s3cret@example.com?to=someone",
        "mailto://example.com?from=s3cret",
        "pagerduty://s3cret?region=moon",
        "https://[s3cret",
        "tgram://123:s3cret/456?template=message.json",
        "https://discord.com/api/webhooks/123/s3cret?template=message.json",
        "http://",
    ],
)
def test_a_url_that_is_wrong_or_acts_locally_is_refused_without_being_quoted(url, caplog):
    with pytest.raises(BadUrl) as refusal:
        service_of(url)
    assert "s3cret" not in str(refusal.value) + caplog.text


def test_an_address_outside_the_allowed_networks_is_not_called():
    with Upstream(lambda _: (200, b"")) as receiver:
        outcome = run_courier(Errand(receiver.url, FIRING, networks=[]))
    assert "127.0.0.1 is not a public address" in outcome.error
    assert receiver.requests == []


def test_an_answer_that_trickles_is_cut_off():
    with Upstream(lambda _: (200, (time.sleep(0.2) or b"." for _ in range(100)))) as receiver:
        outcome = run_courier(Errand(receiver.url, FIRING, PRIVATE_NETWORKS, seconds=2))
    assert outcome.error == "It had not finished answering after 2 seconds."
