"""Installing PostgreSQL, or another program, from conda-forge. Slow to import, so it is imported only when needed."""

import asyncio
import fcntl
import os
import shutil
import stat
from pathlib import Path

import rattler
from rattler import exceptions
from rattler.install import InstallerReporter
from rich.console import Console
from rich.progress import Progress, TaskID

from console.postgres.errors import PostgresError
from console.postgres.lifetime import unshared

CHANNEL = "conda-forge"
FAILURES = (
    exceptions.DetectVirtualPackageError,
    exceptions.FetchRepoDataError,
    exceptions.GatewayError,
    exceptions.InstallerError,
    exceptions.IoError,
    exceptions.SolverError,
)


class DownloadReporter(InstallerReporter):
    """Adds up the packages, which download side by side, into one bar."""

    def __init__(self, progress: Progress, task: TaskID) -> None:
        self._progress, self._task = progress, task
        self._received: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        self._progress.update(self._task, completed=sum(self._received.values()))


def download_postgres(major: int, prefix: Path, advice: str) -> None:
    try:
        download_package(f"postgresql {major}.*", f"PostgreSQL {major}", prefix)
    except FAILURES as error:
        cause = str(error).strip().splitlines()[0].rstrip(".:")
        raise PostgresError(f"Cannot download PostgreSQL {major} from conda-forge: {cause}. {advice}") from error


def download_package(requirement: str, title: str, prefix: Path) -> None:
    """Install into `prefix`, which appears whole or not at all."""
    staging = prefix.with_name("download")
    with unshared(os.open(prefix.parent, os.O_RDONLY)) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if prefix.exists():  # another process installed it while this one waited
            return
        shutil.rmtree(staging, ignore_errors=True)
        try:
            asyncio.run(_install(requirement, title, staging, prefix))
            _share(staging / "prefix")
            os.sync()  # or a power cut could leave the finished name on empty files
            (staging / "prefix").rename(prefix)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


async def _install(requirement: str, title: str, staging: Path, prefix: Path) -> None:
    with Progress(console=Console(stderr=True)) as progress:
        task = progress.add_task(f"Downloading {title}", total=None)
        packages = await rattler.solve(
            [CHANNEL],
            [requirement],
            gateway=rattler.Gateway(cache_dir=staging / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        size = sum(package.size or 0 for package in packages)
        progress.update(task, total=size)
        await rattler.install(
            packages,
            target_prefix=staging / "prefix",
            alternative_target_prefix=prefix,  # the path that is written into the programs
            cache_dir=staging / "packages",
            show_progress=False,
            reporter=DownloadReporter(progress, task),  # type: ignore[abstract]  # the other callbacks are optional
        )
        progress.update(task, completed=size)


def _share(prefix: Path) -> None:
    """Undo a strict umask, since PostgreSQL may run as another user."""
    for path in (prefix, *prefix.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
