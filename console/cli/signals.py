"""The signals that ask a command to stop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_IS_UNDER_NOHUP = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN  # and so must outlast its terminal
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, *([] if _IS_UNDER_NOHUP else [signal.SIGHUP]))


def interrupt_when_stopped() -> None:
    """Each of them then raises KeyboardInterrupt, as Ctrl-C does, so that the command tidies up."""
    for stop in STOP_SIGNALS:
        signal.signal(stop, signal.default_int_handler)


@contextmanager
def held_stop_signals() -> Iterator[Callable[[], None]]:
    """Holds the first one back until the function given is called, so that it breaks into no transaction."""
    held: list[int] = []

    def restore() -> None:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)

    def hold(stop: int, _frame: object) -> None:
        held.append(stop)
        restore()  # a second one acts at once

    def release() -> None:
        if held:
            signal.raise_signal(held.pop())

    handlers = {stop: signal.signal(stop, hold) for stop in STOP_SIGNALS}
    try:
        yield release
    finally:
        if all(signal.getsignal(stop) is hold for stop in STOP_SIGNALS):  # or their own handler has had its say
            restore()
    release()
