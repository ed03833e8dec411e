"""An exception of the shop's, as the SDK would report it from a server."""

import json
import traceback
from functools import lru_cache

from console.paths import EXAMPLES
from engine.protocol.errors import Error

_HOME = "/app"

_known: dict[tuple[object, ...], Error] = {}


def as_reported(exception: Exception) -> Error:
    places = [(frame.f_code, line) for frame, line in traceback.walk_tb(exception.__traceback__)]
    key = (repr(exception), *places)
    if key not in _known:  # formatting a stack takes as long as playing ten runs
        trace = traceback.TracebackException.from_exception(exception)
        trace.stack[:] = [frame for frame in trace.stack if frame.filename.startswith(str(EXAMPLES))]
        stack = "".join(trace.format(chain=False)).replace(str(EXAMPLES), _HOME)
        code = exception.code.value if hasattr(exception, "code") else "unknown"
        fields = {"code": code, "message": str(exception), "name": type(exception).__name__, "stack": stack}
        _known[key] = Error.reported(json.dumps(fields).encode())
    return _known[key]


@lru_cache(maxsize=1024)
def as_uncaught(step_error: str) -> Error:
    """What a function reports when it has not caught its step's error."""
    return Error.reported(json.dumps(json.loads(step_error) | {"code": "step_errored"}).encode())
