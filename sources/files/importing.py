"""Checks each file to its end, and only then stores it, in transactions too short to hold up anyone else."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from hashlib import blake2b
from os import SEEK_END
from typing import IO, Any

from django.urls import reverse
from more_itertools import chunked

from access.audit import Actor
from access.models import Environment
from events import payloads
from runs.models import ImportedRun, Retention, Run, Source
from sources.expiry import why_expired
from sources.files.reading import FORMATS, read_file
from sources.files.spool import Spool
from sources.ids import derived_id
from sources.native.storing import store_runs
from sources.problems import Refusals, Refuse, Unreadable, at
from sources.sql import sql
from sources.traces.store import import_spans
from ui.formats import counted

MOST_FILE_BYTES = 4 * 2**30

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is

_LINKS_AT_ONCE = 5_000
_PIECES_A_REPORT = 500
_NAMES_SHOWN = 3


@dataclass
class Imported:
    run_count: int = 0
    path: str = ""  # of the page that lists those runs
    files: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one for each file from which nothing was stored
    expired: str = ""  # what was left out of the other files, being past the retention


def import_files(
    actor: Actor,
    files: Iterable[tuple[str, IO[bytes]]],
    most_bytes: int = MOST_FILE_BYTES,
    progress: Progress = lambda *_: None,
) -> Imported:
    result, refusals = Imported(), Refusals()
    with Spool[str]() as run_ids:
        for name, file in files:
            try:
                with at(name):
                    run_ids.extend(_import_file(actor.environment.id, name, file, most_bytes, progress, refusals))
                result.files.append(payloads.storable(name))
            except Unreadable as problem:
                result.problems.append(str(problem))
        if run_ids:
            _record(actor, run_ids, result)
    result.expired = refusals.words
    return result


def path_to_runs(environment: Environment, import_id: str) -> str:
    return reverse("runs", args=[environment.name], query={"imported": import_id, "last": "all"})


def _import_file(
    environment_id: int, name: str, file: IO[bytes], most_bytes: int, progress: Progress, refuse: Refuse
) -> Iterator[str]:
    size = file.seek(0, SEEK_END)
    file.seek(0)
    with ExitStack() as stack:
        spools = defaultdict[Source, Spool[Any]](lambda: stack.enter_context(Spool()))
        for number, (source, piece) in enumerate(read_file(file, name, most_bytes)):
            spools[source].append(piece)
            if number % _PIECES_A_REPORT == 0:
                progress(f"Reading {name}", file.tell() / size)
        if not spools:
            raise Unreadable(f"It has no runs in it. {FORMATS}")
        for source, spool in spools.items():
            yield from _store(environment_id, source, _with_progress(spool, f"Storing {name}", progress), refuse)


def _with_progress(spool: Spool[Any], doing: str, progress: Progress) -> Iterator[Any]:
    for number, piece in enumerate(spool):
        if number % _PIECES_A_REPORT == 0:
            progress(doing, number / len(spool))
        yield piece
    progress(doing, 1)


def _store(environment_id: int, source: Source, pieces: Iterator[Any], refuse: Refuse) -> Iterator[str]:
    if source == Source.JSON:
        yield from store_runs(environment_id, pieces, refuse)
    elif source == Source.TEMPORAL:
        from sources.temporal.history.files import store_history  # it loads Temporal's SDK

        for history in pieces:
            if Run.objects.filter(id=(run_id := store_history(environment_id, history))).exists():
                yield run_id
            else:
                workflow = payloads.storable(history.workflow_id[:100])
                refuse(why_expired(f"The workflow {workflow}", Retention.of(environment_id)))
    else:
        for run_ids in import_spans(environment_id, source, pieces, refuse):
            yield from run_ids


def _record(actor: Actor, run_ids: Spool[str], result: Imported) -> None:
    """The import's id follows from its runs, so the same files give the same link."""
    environment = actor.environment
    total = sum(int.from_bytes(blake2b(run_id.encode(), digest_size=16).digest()) for run_id in run_ids)
    import_id = derived_id(environment.id, "import", str(total))
    for chunk in chunked(run_ids, _LINKS_AT_ONCE):
        sql.run("link_imported_runs", import_id=import_id, run_ids=chunk)
    result.run_count = ImportedRun.objects.filter(import_id=import_id).count()
    result.path = path_to_runs(environment, import_id)
    names = ", ".join(result.files) if len(result.files) <= _NAMES_SHOWN else counted(len(result.files), "file")
    actor.record("import", f"Import {counted(result.run_count, 'run')} from {names}", [("imported", import_id)])
