"""SQL as a browser sends it."""

import re
from typing import Any

from django import forms


def as_in_editor(sql: str) -> str:
    """A form may turn each line end into CRLF, which would move the position of an error."""
    return re.sub(r"\r\n?", "\n", sql)


class SqlField(forms.CharField):
    default_error_messages = {"required": "There is no SQL to save."}

    def to_python(self, value: Any) -> str:
        return as_in_editor(value) if value and value.strip() else ""
