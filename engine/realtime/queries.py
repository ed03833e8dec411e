from urllib.parse import parse_qs

from events.endpoint import Refusal, Scope


def parameter(scope: Scope, name: str) -> str | None:
    """A value from the query string, unless it is absent or empty."""
    try:
        values = parse_qs(scope["query_string"].decode(), errors="strict").get(name, [])
    except UnicodeDecodeError:
        raise Refusal(400, "The query string is not UTF-8 text.") from None
    if len(values) > 1:
        raise Refusal(400, f'Give "{name}" only once.')
    return str(values[0]) if values else None
