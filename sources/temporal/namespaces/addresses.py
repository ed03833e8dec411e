"""What people type to name a Temporal server. The command line reads this before Django is set up."""

import re

DEFAULT_NAMESPACE, _DEFAULT_PORT = "default", 7233

_ADDRESS = re.compile(r"(\w[\w.-]{0,252}|\[[0-9a-f:.]{2,45}\])(?::(\d{1,5}))?", re.ASCII)
_LONGEST_NAME = 255


def read_address(text: str) -> str:
    """As HOST:PORT. Raises `ValueError`."""
    found = _ADDRESS.fullmatch(text.strip().lower())
    if not found or not 0 < (port := int(found[2] or _DEFAULT_PORT)) < 65_536:
        raise ValueError("Give the address as HOST:PORT, such as 127.0.0.1:7233, with no http:// before it.")
    return f"{found[1]}:{port}"


def read_name(text: str) -> str:
    if not text.isprintable() or len(text) > _LONGEST_NAME:
        raise ValueError(f"A namespace's name is at most {_LONGEST_NAME} printable characters.")
    return text.strip() or DEFAULT_NAMESPACE


def read_target(text: str) -> tuple[str, str]:
    """The address and the namespace of HOST:PORT[/NAMESPACE]."""
    address, _, name = text.partition("/")
    return read_address(text if "://" in text else address), read_name(name)
