"""Where a request came from, and by what name it asked."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from django.conf import settings
from django.http import HttpRequest
from django.http.request import split_domain_port, validate_host


def client_of(request: HttpRequest) -> str:
    """The nearest address that is not a trusted proxy's. Those further off are whatever the client chose to say."""
    client = _read(request.META.get("REMOTE_ADDR", ""))
    hops = request.headers.get("X-Forwarded-For", "").split(",")
    while client and hops and any(client in proxy for proxy in settings.TRUSTED_PROXIES):
        if (further := _read(hops.pop())) is None:
            break
        client = further
    if isinstance(client, IPv6Address):
        return str(IPv6Network((int(client), 64), strict=False))  # one subscriber has the whole of it
    return str(client)


def host_problem(request: HttpRequest) -> str | None:
    """A bare address is always allowed, since no other site can be served from it."""
    name, _ = split_domain_port(request.get_host())
    if _read(name.strip("[]")) or validate_host(name, settings.PAGE_HOSTS):
        return None
    return f"Stepwell does not go by the name {name}. Start it with this address as --base-url, or add --allowed-host."


def _read(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip())
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
