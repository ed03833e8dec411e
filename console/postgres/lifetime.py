"""Locks and child processes that end with this process, even when it is killed."""

import fcntl
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from console.postgres.account import Account
from console.postgres.errors import DataDirInUse

# Time for a holder that has just started to write its pid, or for one that was just killed to be gone.
LOCK_PATIENCE_SECONDS = 0.5

# Leaves a watcher on standard input, then becomes the command. A line dismisses the watcher; the end of the pipe means
# that its owner died. It signals its own process group, which unlike a pid cannot have passed to a stranger. It is
# forked twice because PostgreSQL takes the death of any child for a crash.
TETHER = """
scratch=$1; shift
exec 3<&0 </dev/null
( (trap '' INT; read -r _ <&3 || { kill -INT 0; rm -rf "$scratch"; }) >/dev/null 2>&1 & )
exec "$@" 3<&-
"""

_unshared_descriptors: set[int] = set()


def _close_unshared_descriptors() -> None:
    while _unshared_descriptors:
        os.close(_unshared_descriptors.pop())


# Close-on-exec is not enough: a child that only forks would keep the lock and the pipe open after our death.
os.register_at_fork(after_in_child=_close_unshared_descriptors)


@contextmanager
def unshared(descriptor: int) -> Iterator[int]:
    """Keep `descriptor` from child processes, and close it afterwards."""
    _unshared_descriptors.add(descriptor)
    try:
        yield descriptor
    finally:
        _unshared_descriptors.remove(descriptor)
        os.close(descriptor)


@contextmanager
def hold_data_dir(data_dir: Path) -> Iterator[None]:
    pid_file = data_dir / "stepwell.pid"
    with unshared(os.open(data_dir, os.O_RDONLY)) as descriptor:
        deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                holder = pid_file.read_text().strip() if pid_file.exists() else "unknown"
                raise DataDirInUse(
                    f"{data_dir} is in use by another Stepwell (pid {holder}). Stop it or choose another --data-dir."
                )
            time.sleep(0.02)
        pid_file.write_text(f"{os.getpid()}\n")
        try:
            yield
        finally:
            pid_file.unlink(missing_ok=True)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def tethered(
    command: Sequence[str | Path], account: Account, output: IO[bytes], scratch: Path
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command` in its own session, out of reach of the terminal's Ctrl-C, for no longer than the block.

    If this process dies first, the command gets SIGINT and the directory `scratch` is removed.
    """
    reader, writer = os.pipe()
    with unshared(writer):
        with unshared(reader):
            process = subprocess.Popen(
                ["/bin/sh", "-c", TETHER, "stepwell-tether", scratch, *command],
                stdin=reader,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **account.process_options,
            )
        try:
            yield process
        finally:
            process.kill()
            process.wait()
            with suppress(BrokenPipeError):
                os.write(writer, b"\n")
