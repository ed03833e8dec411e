"""JSON that a person typed, as the arguments of a workflow, a signal or a query."""

from collections.abc import Sequence
from itertools import zip_longest

import msgspec
from msgspec import Raw
from temporalio.api.common.v1 import Payload, Payloads

from events import payloads
from events.parsing import read_payload
from events.store import EventRefused
from sources.temporal.history.payloads import is_readable, payload_text


def read_arguments(text: str) -> Payloads:
    """From a list with an item for each."""
    try:
        whole = payloads.decode(text.strip() or "[]", Raw)
    except payloads.InvalidJSON as error:
        raise EventRefused(f"The arguments are {error}.") from None
    return _encode(_items(whole), [])


def read_input(text: str, original: Sequence[Payload] = ()) -> Payloads:
    """The reverse of `input_text`. An argument that is as it was in `original` keeps its bytes."""
    whole = read_payload(text)
    fields = msgspec.json.decode(whole, type=dict[str, Raw])
    was_one_object = len(original) == 1 and payload_text(original[0]).startswith("{")
    if was_one_object or fields.keys() - {"args"}:
        return _encode([whole], original)
    return _encode(_items(fields["args"]) if fields else [], original)


def _items(whole: Raw) -> list[Raw]:
    if not bytes(whole).startswith(b"["):
        raise EventRefused('The arguments must be a JSON list with an item for each, such as ["gold", 12].')
    return msgspec.json.decode(whole, type=list[Raw])


def _encode(values: Sequence[Raw], original: Sequence[Payload]) -> Payloads:
    encoded = []
    for number, (value, before) in enumerate(zip_longest(values, original[: len(values)]), 1):
        text = payloads.exact(value)
        if before is not None and text == payload_text(before):
            encoded.append(before)
        elif before is not None and not is_readable(before):
            raise EventRefused(f"Argument {number} must stay as it is: Stepwell cannot encode it as your app does.")
        elif before is not None and before.metadata["encoding"] == b"json/protobuf":
            encoded.append(Payload(metadata=before.metadata, data=text.encode()))
        else:
            encoded.append(Payload(metadata={"encoding": b"json/plain"}, data=text.encode()))
    return Payloads(payloads=encoded)
