from django.http import HttpRequest


def wants_fragment(request: HttpRequest) -> bool:
    """Whether htmx is asking for a part of the page. To restore history it asks for all of it."""
    return "HX-Request" in request.headers and "HX-History-Restore-Request" not in request.headers
