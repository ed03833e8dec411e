"""What is logged, and how: lines of text or of JSON, with the secrets in URLs masked."""

import logging
import logging.config
import os
import re
import sys
import threading
from typing import Any

_FORMAT_VARIABLE = "STEPWELL_LOG_FORMAT"
_SECRETS = re.compile(
    r"""(/e/|/hooks/|/welcome/)[^\s"'?]+"""  # an event key, a webhook's secret, the first admin's link
    r"""|(://[^\s/:@]*:)[^\s/]+(?=@)"""  # a URL's password
    r"""|(\b(?:password|token)=)(?:'[^']*'|[^\s&"']+)"""
)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")

log = logging.getLogger(__name__)


def mask(text: str) -> str:
    return _SECRETS.sub(r"\1\2\3***", text)


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # So that a name which holds a line break cannot pass for a line of its own.
        return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record))


def formatter() -> logging.Formatter:
    if os.environ.get(_FORMAT_VARIABLE) != "json":
        return _TextFormatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    from pythonjsonlogger.json import JsonFormatter

    names = {
        "timestamp": "time",
        "levelname": "level",
        "processName": "role",
        "process": "pid",
        "name": "logger",
        "message": "message",
        "exc_info": "traceback",
    }

    class Masking(JsonFormatter):
        def process_log_record(self, fields: dict[str, Any]) -> dict[str, Any]:
            # Only these: libraries attach whole requests and tasks' arguments to their records.
            kept = {name: fields[own] for own, name in names.items() if fields.get(own) is not None}
            return {name: mask(value) if isinstance(value, str) else value for name, value in kept.items()}

    return Masking(list(names), timestamp=True)


LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"chosen": {"()": formatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "chosen"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "ERROR"},
        "django.security": {"level": "CRITICAL"},  # refusals, which the caller has been told about
        "console": {"level": "INFO"},
        "engine": {"level": "INFO"},
        "postgres": {"level": "INFO"},
        "sources": {"level": "INFO"},
        "psycopg.pool": {"level": "ERROR"},
    },
}


def start_logging(log_format: str | None = None) -> None:
    """For a server's processes, from before Django is set up. What Python would print by itself is logged too."""

    def log_uncaught(*exception: Any) -> None:
        log.error("An exception was not caught", exc_info=exception)

    def log_reported(report: Any) -> None:
        log_uncaught(report.exc_type, report.exc_value, report.exc_traceback)

    if log_format:
        os.environ[_FORMAT_VARIABLE] = log_format
    logging.config.dictConfig(LOGGING)
    logging.captureWarnings(True)
    sys.excepthook, sys.unraisablehook, threading.excepthook = log_uncaught, log_reported, log_reported
