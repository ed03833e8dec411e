"""Finding and stopping a cluster's processes.

A pid on file may have passed to a stranger, so a process counts only if its command line carries the cluster's name.
"""

import signal
import time
from contextlib import suppress

import psutil

from console.postgres.cluster import Cluster

SHUTDOWN_PATIENCE_SECONDS = 60


def running_settings(cluster: Cluster) -> dict[str, str] | None:
    """The settings that the cluster's postmaster was started with, or None if it is not running."""
    if pid := cluster.recorded_pid():
        with suppress(psutil.Error):
            arguments = psutil.Process(pid).cmdline()
            settings = dict(argument[2:].split("=", 1) for argument in arguments if _is_setting(argument))
            if settings.get("cluster_name") == cluster.name:
                return settings
    return None


def stop_processes(cluster_name: str, owner: int) -> None:
    """Shut the cluster down and wait, whether this process started it or an earlier one left it behind."""
    deadline = time.monotonic() + SHUTDOWN_PATIENCE_SECONDS
    while True:
        postmasters, children = _find_processes(cluster_name, owner)
        if not postmasters and not children:
            return
        if time.monotonic() > deadline:
            targets, request = postmasters + children, signal.SIGKILL
        elif postmasters:
            targets, request = postmasters, signal.SIGINT  # fast shutdown
        else:
            # A busy backend outlives a killed postmaster, and its shared memory blocks the next one.
            targets, request = children, signal.SIGQUIT
        for process in targets:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(request)
        time.sleep(0.02)


def remove_stale_pid_file(cluster: Cluster) -> None:
    """PostgreSQL refuses to start while any process of its user has the recorded pid, even a zombie or a stranger."""
    if pid := cluster.recorded_pid():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            may_have_written_it = process.create_time() <= cluster.pid_file.stat().st_mtime + 1
            if may_have_written_it and process.name() == "postgres" and process.cmdline():
                return  # started by hand: the file is all that keeps a second server off the same data
    cluster.pid_file.unlink(missing_ok=True)


def _is_setting(argument: str) -> bool:
    return argument.startswith("--") and "=" in argument


def _find_processes(cluster_name: str, owner: int) -> tuple[list[psutil.Process], list[psutil.Process]]:
    postmasters, children = [], []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.name() == "postgres" and process.uids().real == owner:
                arguments = process.cmdline()
                if f"--cluster_name={cluster_name}" in arguments:
                    postmasters.append(process)
                elif " ".join(arguments).startswith(f"postgres: {cluster_name}: "):
                    children.append(process)
    return postmasters, children
