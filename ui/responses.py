"""Answers that are not pages."""

import msgspec
from django.http import HttpResponse
from django.utils.http import content_disposition_header


def json_response(content: object, status: int = 200) -> HttpResponse:
    """A `msgspec.Raw` inside `content` is written out exactly."""
    return HttpResponse(msgspec.json.encode(content), content_type="application/json", status=status)


def json_error(status: int, message: str) -> HttpResponse:
    return json_response({"error": message, "status": status}, status)


def attachment(content: str | bytes, filename: str, content_type: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return HttpResponse(content, content_type=content_type, headers=headers)


def json_download(text: str, filename: str) -> HttpResponse:
    return attachment(text, filename, "application/json")
