import os
import sys

import click


def read_payload(argument: str) -> str:
    """JSON as typed, or from standard input if it is `-`."""
    from events.payloads import InvalidJSON, to_text

    try:
        return to_text(sys.stdin.buffer.read() if argument == "-" else os.fsencode(argument))
    except InvalidJSON as error:
        raise click.ClickException(f"The payload is {error}.") from None
