"""Which addresses a gateway step may connect to. Its URL may come from an event, and so from anyone."""

import ipaddress
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiohttp import AddrInfoType

Network = IPv4Network | IPv6Network

# These carry an IPv4 address in their last four bytes, and reach it.
_WRAPPED_IPV4 = [IPv6Network(block) for block in ("::ffff:0:0/96", "64:ff9b::/96")]


class AddressRefused(Exception):
    pass


class AddressRule:
    def __init__(self, allowed: Sequence[Network]) -> None:
        self._allowed = allowed

    def check(self, host: str) -> None:
        address = ipaddress.ip_address(host.partition("%")[0])
        if isinstance(address, IPv6Address) and any(address in block for block in _WRAPPED_IPV4):
            address = IPv4Address(address.packed[-4:])
        elif isinstance(address, IPv6Address):
            address = address.sixtofour or address
        is_public = address.is_global and not (
            address.is_multicast or address.is_reserved or getattr(address, "is_site_local", False)
        )
        if not is_public and not any(address in block for block in self._allowed):
            raise AddressRefused(
                f"{address} is not a public address. An admin can allow it with STEPWELL_GATEWAY_ALLOW={address}."
            )

    def open_socket(self, target: "AddrInfoType") -> socket.socket:
        """The HTTP client gets every socket here, after any name is resolved and for each redirect."""
        family, kind, protocol, _, address = target
        self.check(str(address[0]))
        return socket.socket(family, kind, protocol)
