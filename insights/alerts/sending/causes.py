"""Why a call failed, in Stepwell's own words. Libraries' errors and services' answers can quote the secret URL."""

import http.client
import logging
import re
import smtplib
import socket
import ssl
import sys

from engine.addresses import AddressRefused

_BY_TYPE = (
    (ssl.SSLCertVerificationError, "Its TLS certificate is not trusted."),
    (ssl.SSLError, "TLS failed. It may not use TLS on this port."),
    (socket.gaierror, "Its host name was not found."),
    (ConnectionRefusedError, "It refused the connection."),
    (TimeoutError, "It did not answer in time."),
    (smtplib.SMTPAuthenticationError, "The mail server refused the user name or password."),
    (smtplib.SMTPRecipientsRefused, "The mail server refused a recipient."),
    (smtplib.SMTPSenderRefused, "The mail server refused the sender."),
    (smtplib.SMTPNotSupportedError, "The mail server does not offer STARTTLS or a login, which the URL asks for."),
    (smtplib.SMTPResponseException, "The mail server refused the message."),
    (ConnectionError, "It closed the connection."),
)
_SLACK_REASONS = re.compile(
    r"\b(invalid_token|invalid_auth|token_revoked|account_inactive|no_service|no_team|missing_scope|not_in_channel"
    r"|channel_not_found|channel_is_archived|is_archived|action_prohibited|ratelimited)\b"
)


def of_status(status: int) -> str:
    answer = f"It answered {status} {http.client.responses.get(status, '')}".strip()
    return f"{answer}. Check the URL and its key." if 300 <= status < 408 else f"{answer}."


def of_error(error: BaseException | None) -> str:
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    if refusal := next((one for one in chain if isinstance(one, AddressRefused)), None):
        return str(refusal)
    known = (words for kind, words in _BY_TYPE if any(isinstance(one, kind) for one in chain))
    return next(known, f"It could not be reached ({type(chain[-1]).__name__})." if chain else "")


class Witness(logging.Handler):
    """Apprise answers only true or false, and tells the rest to its log."""

    def __init__(self) -> None:
        super().__init__()
        self._cause = self._reason = ""
        self.reached_anyone = False

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if text.startswith("Sent "):
            self.reached_anyone = True
        elif text.startswith("SMTP recipient"):
            self.reached_anyone, self._cause = True, of_error(smtplib.SMTPRecipientsRefused({}))
        elif text.startswith("Socket Exception"):
            self._cause = of_error(sys.exception())
        elif text.startswith("Response Details") and (reason := _SLACK_REASONS.search(text)):
            self._reason = reason[1]
        elif record.levelno >= logging.WARNING and (status := re.search(r"error=(\d{3})", text)):
            self._cause = of_status(int(status[1]))

    @property
    def cause(self) -> str:
        return f"It answered {self._reason}." if self._reason else self._cause or "It did not take the message."
