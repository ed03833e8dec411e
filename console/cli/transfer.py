"""`stepwell import` and `stepwell export`."""

import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import click

from console import paths
from console.cli.output import printable
from console.cli.progress import progress_bar
from console.cli.run_filters import as_query, filter_options
from console.cli.signals import interrupt_when_stopped
from console.cli.target import default_data_dir, open_environment, target_options

_AGAIN = "Some runs may be missing or incomplete until you import the same files again. Nothing is stored twice."


@click.command("import")
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(True, dir_okay=False, allow_dash=True)
)
@target_options
def import_files(files: tuple[str, ...], **target: Any) -> None:
    """Read runs from Temporal histories, OTLP JSON, Jaeger JSON or Stepwell exports, gzipped or not.

    The format is recognised from the content. A FILE of - is standard input.
    """
    with _stoppable(_AGAIN), open_environment(**target, create=True) as environment, _database_errors(_AGAIN):
        from access.audit import Actor, terminal_user
        from sources.files import importing
        from ui.formats import counted

        actor = Actor(environment, terminal_user())
        with progress_bar("Reading") as show:
            imported = importing.import_files(
                actor, _opened(files), progress=lambda doing, share: show(description=printable(doing), completed=share)
            )
        for problem in imported.problems:
            click.echo(f"Error: {printable(problem)} Nothing was stored from this file.", err=True)
        if imported.expired:
            click.echo(f"Error: {printable(imported.expired)}", err=True)
        if imported.run_count:
            runs, sources = counted(imported.run_count, "run"), counted(len(imported.files), "file")
            click.echo(f"Imported {runs} from {sources}: {_address(target['data_dir'])}{imported.path}")
    if imported.problems or imported.expired:
        sys.exit(1)


@click.command()
@click.argument("run_ids", metavar="[RUN_ID]...", nargs=-1)
@filter_options
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Gzipped if it ends in .gz.")
@target_options
def export(run_ids: tuple[str, ...], output: Path | None, **given: Any) -> None:
    """Write runs with all their payloads, in the JSON that `stepwell import` reads. With no filter, every run."""
    target = {name: given.pop(name) for name in ("data_dir", "database_url", "environment")}
    outcome = f"{output} was not written." if output else "The export is incomplete."
    with _stoppable(outcome), open_environment(**target) as environment, _database_errors(outcome):
        from runs.bulk.scope import runs_by_id
        from runs.filters import RunFilter
        from sources.native.export import export_runs
        from ui.formats import counted

        query = as_query(given)
        if run_ids and query:
            raise click.UsageError("Give either run ids or filters, not both.")
        runs = runs_by_id(environment, run_ids) if run_ids else RunFilter(query, environment).matches()
        count = 0
        with _writing(output) as file, progress_bar("Exporting", runs.count(), hidden=output is None) as show:
            for count, line in export_runs(runs):
                file.write(line)
                show(completed=count)
        if output or not count:
            click.echo(f"Exported {counted(count, 'run')}{f' to {output}' if output else ''}.", err=True)


def _opened(names: Sequence[str]) -> Iterator[tuple[str, IO[bytes]]]:
    for name in names:
        with click.open_file(name, "rb") as file, tempfile.TemporaryFile() as copy:
            if not file.seekable():
                shutil.copyfileobj(file, copy)
            yield "standard input" if name == "-" else click.format_filename(name), file if file.seekable() else copy


@contextmanager
def _writing(path: Path | None) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """A file takes its name only once it is whole. It is private, since payloads may hold secrets."""
    if path is None or (path.exists() and not path.is_file()):
        with click.open_file(path or "-", "wb") as stream:
            yield stream
        return
    with tempfile.TemporaryDirectory(prefix=".stepwell-", dir=path.resolve().parent) as directory:
        draft = Path(directory, path.name)
        draft.touch(0o600)
        with gzip.GzipFile(draft, "wb", 6, mtime=0) if path.suffix == ".gz" else draft.open("wb") as file:
            yield file
        draft.replace(path.resolve())


@contextmanager
def _stoppable(outcome: str) -> Iterator[None]:
    interrupt_when_stopped()
    try:
        yield
    except KeyboardInterrupt:
        raise click.ClickException(f"Stopped. {outcome}") from None
    except BrokenPipeError:
        raise  # as after `| head`, which click passes over in silence
    except OSError as error:
        raise click.ClickException(f"{error.strerror}. {outcome}") from None


@contextmanager
def _database_errors(outcome: str) -> Iterator[None]:
    from django.db import Error

    from db.errors import cause_of

    try:
        yield
    except Error as error:
        raise click.ClickException(f"The database failed: {cause_of(error)}. {outcome}") from None


def _address(data_dir: Path | None) -> str:
    """Where the data's server listens, or did, or will."""
    from django.conf import settings

    file = (data_dir or default_data_dir()) / paths.ADDRESS_FILE
    is_known = "STEPWELL_BASE_URL" not in os.environ and os.access(file, os.R_OK)
    return file.read_text() if is_known else str(settings.BASE_URL)
