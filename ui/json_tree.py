"""JSON text as nested <details>, with numbers, key order and repeated keys as they were written."""

import json
from collections.abc import Iterator
from typing import Any

from django.utils.html import escape
from django.utils.safestring import mark_safe

from ui.formats import counted

_TREE_BYTES, _PREVIEW_CHARACTERS = 100_000, 4_000
_DEEPEST = 200  # browsers flatten elements that are nested much deeper
_MOST_OPEN_LINES = 500


class _Number(str):
    pass


class _Members(list[tuple[str, Any]]):
    pass


def view_json(text: str) -> dict[str, Any]:
    """What the viewer shows: a preview of a large text, and else the text, with its tree if it has one."""
    if (size := len(text.encode())) > _TREE_BYTES:
        return {"preview": text[:_PREVIEW_CHARACTERS], "size": size}
    try:
        value = json.loads(text, object_pairs_hook=_Members, parse_int=_Number, parse_float=_Number)
        return {"text": text, "tree": mark_safe("".join(_node("", value, 0, _MOST_OPEN_LINES)))}
    except (ValueError, RecursionError):
        return {"text": text}


def _node(label: str, value: Any, depth: int, room: int) -> Iterator[str]:
    """The top two levels are open, as far as each node fits its share of the `room` for lines."""
    if not isinstance(value, list):
        kind = "string" if type(value) is str else "scalar"
        text = value if isinstance(value, _Number) else _text(value)
        yield f'<div>{label}<span class="json-{kind}">{text}</span></div>'
        return
    if depth > _DEEPEST:
        raise RecursionError
    is_object = isinstance(value, _Members)
    opening, closing = "{}" if is_object else "[]"
    if not value:
        yield f"<div>{label}{opening}{closing}</div>"
        return
    size = counted(len(value), "key" if is_object else "item")
    is_open = depth < 2 and len(value) <= room
    share = room // max(1, sum(isinstance(item[1] if is_object else item, list) for item in value))
    yield f'<details{" open" * is_open}><summary tabindex="-1">{label}{opening}'
    yield f'<span class="json-folded"> {size} {closing}</span></summary><div class="json-children">'
    for item in value:
        key, child = item if is_object else (None, item)
        yield from _node(
            "" if key is None else f'<span class="json-key">{_text(key)}: </span>', child, depth + 1, share
        )
    yield f"</div>{closing}</details>"


def _text(value: object) -> str:
    # Half an emoji cannot be written as UTF-8, so it is shown as its escape.
    return escape(json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode())
