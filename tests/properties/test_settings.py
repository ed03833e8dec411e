"""What operators configure: addresses, keys and channels; and the header that a proxy adds."""

from ipaddress import ip_network
from urllib.parse import urlsplit

from django.test import RequestFactory, override_settings
from hypothesis import strategies as st

from access.keys import parse_signing_key
from access.network import client_of
from insights.alerts.sending.services import BadUrl, service_of
from sources.temporal.namespaces.addresses import read_target
from tests.properties.inputs import SHORT, for_any, phrases

HOSTS = st.sampled_from(["temporal.test", "Temporal", "[::1]", "::1", "http://a", "-a", "é", ""])


@for_any(100, HOSTS, phrases(":", ":7233", ":0", ":65536", "1", "/", "/orders", *SHORT, most=3))
def test_a_temporal_address_is_refused_or_has_a_host_and_port(host, rest):
    try:
        address, namespace = read_target(host + rest)
    except ValueError:
        return
    assert urlsplit(f"//{address}").port > 0
    assert namespace.isprintable()
    assert read_target(f"{address}/{namespace}") == (address, namespace)


@for_any(
    60, st.sampled_from(["", "signkey-prod-", "signkey-"]), phrases("ab", "0F", "00", "1", " ", "\n", "٣٣", most=3)
)
def test_a_signing_key_is_refused_or_is_whole_bytes(prefix, digits):
    try:
        secret = parse_signing_key(prefix + digits)
    except ValueError:
        return
    assert bytes.fromhex(secret).hex() == digits.lower() != ""


SECRET = "hush0hush"
CHANNELS = [
    *(f"{scheme}://{SECRET}" for scheme in ("pagerduty", "opsgenie", "ntfy", "slack", "discord", "tgram", "workflow")),
    *(f"{scheme}://me:{SECRET}@chat.test" for scheme in ("https", "json", "mailtos", "mmosts", "gotify", "pover", "")),
]


@for_any(60, st.sampled_from(CHANNELS), phrases(*"/?&=:@[#", "/a/b", "to=", "port=", ":99999", "%ff", *SHORT, most=4))
def test_a_channels_url_names_a_service_or_is_refused_without_being_quoted(start, rest):
    try:
        outcome = service_of(start + rest)
    except BadUrl as error:
        outcome = str(error)
    assert SECRET not in outcome


@for_any(60, phrases(",", " ", "10.0.0.2", "192.0.2.9", "::1", "%eth0", ":80", "unknown", *SHORT), st.integers(0, 2))
def test_nothing_that_a_client_says_of_itself_changes_its_address(said, proxies):
    header = f"{said}, 192.0.2.1" + ", 10.0.0.2" * proxies
    request = RequestFactory().get("/", REMOTE_ADDR="10.0.0.1", HTTP_X_FORWARDED_FOR=header)
    with override_settings(TRUSTED_PROXIES=[ip_network("10.0.0.0/8")]):
        assert client_of(request) == "192.0.2.1"
