"""Answers that are not pages."""

import msgspec
from django.http import HttpResponse
from django.utils.http import content_disposition_header


def json_response(content: object, status: int = 200) -> HttpResponse:
    """A `msgspec.Raw` inside `content` is written out exactly."""
    return HttpResponse(msgspec.json.encode(content), content_type="application/json", status=status)


def json_error(status: int, message: str) -> HttpResponse:
    return json_response({"error": message, "status": status}, status)


def json_download(text: str, filename: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return HttpResponse(text, content_type="application/json", headers=headers)
