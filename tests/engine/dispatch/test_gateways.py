"""No test here connects to anything but its own server on loopback."""

import asyncio
import math
import socket
import subprocess
import sys
from ipaddress import ip_network

import pytest

from engine.addresses import AddressRefused, AddressRule
from engine.dispatch.gateways import fetch, open_gateway_session, seal
from engine.dispatch.leases import Lease
from engine.protocol.gateways import Request
from tests.support.server import environment_without_settings
from tests.support.upstream import Upstream

NOT_PUBLIC = [
    *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
    *(
        "::1",
        "::",
        "fe80::1%eth0",
        "fd00::1",
        "fec0::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
        "::a00:1",
    ),
]


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_an_address_that_is_not_public_is_refused(address):
    with pytest.raises(AddressRefused, match="STEPWELL_GATEWAY_ALLOW"):
        AddressRule([]).check(address)


def test_public_and_allowed_addresses_pass_and_their_neighbours_do_not():
    rule = AddressRule([ip_network("10.1.0.0/16")])
    for address in ("93.184.216.34", "2606:2800::1", "64:ff9b::5db8:d822", "10.1.2.3", "::ffff:10.1.2.3"):
        rule.check(address)
    with pytest.raises(AddressRefused):
        rule.check("10.2.0.1")


@pytest.mark.parametrize(
    ("variables", "allowed"),
    [
        ({}, []),
        ({"STEPWELL_GATEWAY_ALLOW": "10.1.2.3 fd00::/8"}, ["10.1.2.3", "fd00::1"]),
        ({"STEPWELL_MODE": "dev"}, ["127.0.0.1", "10.1.2.3"]),
    ],
)
def test_only_dev_or_an_admin_allows_private_addresses(variables, allowed):
    script = """from ipaddress import ip_address; from console.settings import GATEWAY_ALLOW
for address in ("127.0.0.1", "10.1.2.3", "fd00::1", "169.254.1.1"):
    if any(ip_address(address) in block for block in GATEWAY_ALLOW): print(address)"""
    environment = environment_without_settings() | variables
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split() == allowed


def step_of(url, allowed=(), is_ai=False, **headers):
    async def ask():
        async with open_gateway_session(AddressRule([ip_network(block) for block in allowed])) as http:
            return await fetch(http, "s", seal(Request(is_ai, "GET", url, headers, None)), Lease(math.inf))

    reply = asyncio.run(ask())
    return reply.retriable, bytes(reply.items[0].error if reply.items[0].op == "StepError" else reply.items[0].data)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
def test_the_rule_is_applied_before_connecting_however_the_address_is_spelt(host):
    with Upstream(lambda _: (200, b"secret")) as site:
        retriable, error = step_of(site.url.replace("127.0.0.1", host))
    assert (retriable, b"not a public address" in error, site.requests) == (False, True, [])


def test_a_redirect_is_checked_too(monkeypatch):
    opened = []
    real = socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: opened.append(to[0]) or real(self, to))
    with Upstream(lambda _: (302, b"", {"location": site.url.replace("127.0.0.1", "127.0.0.2")})) as site:
        _, error = step_of(site.url, ["127.0.0.1"])
    assert (b"127.0.0.2 is not a public address" in error, opened) == (True, ["127.0.0.1"])


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, b"<html>"), b"not valid JSON"),
        ((307, b"", {"location": "/elsewhere"}), b"HTTP 307"),
        ((200, iter([b"x" * 2**20] * 100)), b"larger than the limit"),
    ],
)
def test_a_bad_answer_from_a_provider_is_a_retriable_error(answer, cause):
    with Upstream(lambda _: answer) as site:
        retriable, error = step_of(f"{site.url}/?key=hush", ["127.0.0.1"], is_ai=True)
    assert (retriable, cause in error, b"hush" in error, len(site.requests)) == (True, True, False, 1)


def test_a_key_in_a_header_is_not_quoted_back():
    with Upstream(lambda request: (401, request.headers["token"].encode())) as site:
        assert b"HTTP 401: Key [key]" in step_of(site.url, ["127.0.0.1"], True, token="Key hush-hush")[1]
        assert step_of(site.url.replace("//", "//me:pw@"), ["127.0.0.1"], authorization="x")[0] is False


@pytest.mark.parametrize(
    "options",
    [
        {"url": "file:///etc/hosts"},
        {"url": "http://127.0.0.1:1", "headers": {"a": "b\r\nc: d"}},
        {"url": "http://127.0.0.1:1", "method": "GET /x"},
        {"url": "http://127.0.0.1:1", "body": {}},
    ],
)
def test_a_request_that_cannot_be_made_fails_the_run_at_that_step(engine, options):
    call = engine.start()
    assert engine.answer(call, [{"id": "f", "op": "Gateway", "opts": options}]) == []
    assert (engine.run(call).error_type, engine.run(call).failed_step) == ("InvalidStep", "f")
