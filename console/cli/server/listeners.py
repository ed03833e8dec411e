"""The sockets that the supervisor opens, and keeps open while a role restarts."""

import errno
import os
import socket

import click

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int, port_option: str = "--port") -> socket.socket:
    host = host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048, dualstack_ipv6=host == "::")
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise click.ClickException(f"Cannot listen on {host}: it is not an address of this machine.") from None
        cause = "it is already in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno)
        raise click.ClickException(
            f"Cannot listen on port {port}: {cause}. Choose another with {port_option}."
        ) from None


def url_of(listener: socket.socket) -> str:
    """Where this machine reaches it."""
    host, port = listener.getsockname()[:2]
    host = _LOOPBACK_FOR.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
