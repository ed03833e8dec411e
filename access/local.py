"""`dev` has no login, so it must answer this machine's programs and not the web pages open in its browser."""

import ipaddress
from functools import lru_cache

from django.http.request import split_domain_port

# Docker Desktop forwards this name to the host's loopback; no web page can be served from it.
_LOCAL_NAMES = {"localhost", "host.docker.internal"}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


@lru_cache(maxsize=64)
def refusal(host: str, origin: str | None) -> str | None:
    """Why a request with these Host and Origin headers may not be answered, if it may not."""
    name, _ = split_domain_port(host)
    if name not in _LOCAL_NAMES and not is_loopback(name):
        return "Stepwell in dev mode answers only at a loopback address, such as 127.0.0.1 or localhost."
    if origin is not None and origin != f"http://{host}":
        return "Stepwell in dev mode does not take requests from other web pages."
    return None
