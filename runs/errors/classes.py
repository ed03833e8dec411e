"""What kind of trouble an error is, judged by its words, and what to do about it."""

import re
from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True)
class ErrorClass:
    key: str
    label: str
    icon: str
    advice: str
    signs: str  # a regular expression, sought in lower case


_BUG = ErrorClass(
    "bug",
    "Bug in the code",
    "bug",
    "Nothing points to another service or to the data, so the same code will probably fail again. "
    "Read the stack, deploy a fix, and then replay.",
    r"^(?:type|reference|syntax|range|key|index|attribute|name|unboundlocal|zerodivision|assertion|recursion|import"
    r"|modulenotfound|notimplemented)error: (?!fetch failed|failed to fetch|terminated)",
)
_RATE_LIMIT = ErrorClass(
    "rate_limit",
    "Rate limit",
    "gauge",
    "A service refused because it was called too often. Add a throttle or a concurrency limit to the function, "
    "and replay at a low rate.",
    r"\b429\b|rate.?limit|too.?many.?requests|throttl|quota|slow.?down|throughputexceeded|requestlimitexceeded"
    r"|resource.?exhausted|retryaftererror",
)
_AUTHENTICATION = ErrorClass(
    "authentication",
    "Authentication",
    "key-round",
    "A key, a token or a permission was refused, and retries will not change that. "
    "Check the credentials that the app was last deployed with, and then replay.",
    r"\b40[137]\b|unauthori[sz]ed|not authori[sz]ed|authenticat|forbidden|(?:access|permission).?(?:denied|error)"
    r"|(?:invalid|incorrect|expired|missing|no).?(?:api.?key|token|credentials|grant|signature)"
    r"|token.?(?:has )?expired",
)
_NETWORK = ErrorClass(
    "network",
    "Network or timeout",
    "unplug",
    "A service was down, slow or out of reach for longer than the retries lasted. The code may be fine: "
    "check that the service is back, and then replay.",
    r"\b(?:408|50[0234]|52\d)\b|timed?.?out|deadline.?exceeded|\be(?:conn[a-z]+|notfound|ai_again|pipe|\w+unreach)\b"
    r"|connect(?:ion)?.?(?:error|refused|reset|closed|aborted|terminated)|(?:not|cannot) (?:connect|be reached)"
    r"|unreachable|unavailable|overloaded|bad gateway|socket hang up|broken.?pipe|getaddrinfo|gaierror|network"
    r"|fetch failed|failed to fetch|^typeerror: terminated|name or service not known|name resolution|attemptlost",
)
_MISSING_DATA = ErrorClass(
    "missing_data",
    "Missing data",
    "file-question-mark",
    "The input is missing or was refused, so this is not retriable: a replay of the same event will fail again. "
    "Put the data right first, or dismiss these with a note.",
    r"\b(?:40[024]|410|422)\b|non.?retr[iy]able|validation|zoderror|not.?found|no.?such|doesnotexist|missing|required"
    r"|declined",
)

CLASSES = {one.key: one for one in (_NETWORK, _RATE_LIMIT, _AUTHENTICATION, _MISSING_DATA, _BUG)}
# The language's own errors go first, since `KeyError: 'timeout'` is no timeout.
_IN_ORDER = [(re.compile(one.signs), one) for one in (_BUG, _RATE_LIMIT, _AUTHENTICATION, _NETWORK, _MISSING_DATA)]


@lru_cache(maxsize=20_000)
def classify(error_type: str, pattern: str) -> ErrorClass:
    words = f"{error_type}: {pattern}".lower()
    return next((one for signs, one in _IN_ORDER if signs.search(words)), _BUG)
