"""JSON text as nested <details>, with numbers, key order and repeated keys as they were written."""

import json
from collections.abc import Iterator
from typing import Any

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

_OPEN_LEVELS = 2


class _Number(str):
    pass


class _Members(list[tuple[str, Any]]):
    pass


def json_tree(text: str) -> SafeString:
    value = json.loads(text, object_pairs_hook=_Members, parse_int=_Number, parse_float=_Number)
    return mark_safe("".join(_node("", value, 0)))


def _node(label: str, value: Any, depth: int) -> Iterator[str]:
    if not isinstance(value, list):
        kind = "string" if type(value) is str else "scalar"
        text = value if isinstance(value, _Number) else _text(value)
        yield f'<div>{label}<span class="json-{kind}">{text}</span></div>'
        return
    is_object = isinstance(value, _Members)
    opening, closing = "{}" if is_object else "[]"
    if not value:
        yield f"<div>{label}{opening}{closing}</div>"
        return
    size = f"{len(value):,} {'key' if is_object else 'item'}{'s' * (len(value) != 1)}"
    yield f"<details{' open' * (depth < _OPEN_LEVELS)}><summary>{label}{opening}"
    yield f'<span class="json-folded"> {size} {closing}</span></summary><div class="json-children">'
    for item in value:
        key, child = item if is_object else (None, item)
        yield from _node("" if key is None else f'<span class="json-key">{_text(key)}: </span>', child, depth + 1)
    yield f"</div>{closing}</details>"


def _text(value: object) -> str:
    # Half an emoji cannot be written as UTF-8, so it is shown as its escape.
    return escape(json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode())
