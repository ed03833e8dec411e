"""`stepwell runs replay` and `stepwell runs cancel`: one run, several, or all that match the filters."""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from console.cli.options import options
from console.cli.output import printable
from console.cli.payloads import read_payload
from console.cli.progress import progress_bar
from console.cli.run_filters import as_query, filter_options
from console.cli.signals import held_stop_signals, interrupt_when_stopped
from console.cli.target import open_environment, target_options

if TYPE_CHECKING:
    from access.audit import Actor
    from runs.models import BulkAction

_TARGET = ("data_dir", "database_url", "environment")
_SINGLE = ("from_step", "payload", "cancel_original")
_START = ("reason", "from_failed_step", "canary", "rate", "brake")

_shared_options = options(
    click.argument("run_ids", metavar="[RUN_ID]...", nargs=-1),
    filter_options,
    click.option("--reason", default="", help="For the audit log."),
    click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing."),
    click.option("--yes", "-y", is_flag=True, help="Do not ask first. Only a terminal is asked."),
    target_options,
)


@click.command()
@click.option("--from-failed-step", is_flag=True, help="Keep each run's saved results, and rerun from its failure.")
@click.option("--from-step", help="For a single run: the id or name of the step to rerun from.")
@click.option("--payload", help="For a single run: corrected JSON to run with, or - to read it from standard input.")
@click.option("--cancel-original", is_flag=True, help="With --payload: cancel the run if it is still open.")
@click.option("--canary", type=int, help="Replay this many first, and go on only if they all pass.")
@click.option("--rate", type=int, help="Replays a minute.")
@click.option("--brake", type=int, help="Stop once this many replays have failed.")
@_shared_options
def replay(**given: Any) -> None:
    """Run them again with the same events. For a single RUN_ID, print the new run's id."""
    _act("replay", **given)


@click.command()
@_shared_options
def cancel(**given: Any) -> None:
    """End open runs now."""
    _act("cancel", **given)


def _act(verb: str, run_ids: tuple[str, ...], dry_run: bool, yes: bool, **given: Any) -> None:
    target = {name: given.pop(name) for name in _TARGET}
    choices = {name: given.pop(name) for name in _START if name in given}
    single = {name: given.pop(name) for name in _SINGLE if name in given}
    with open_environment(**target) as environment:
        from access.audit import Actor, terminal_user
        from runs.actions.rehearsal import rehearsal
        from runs.bulk import lifecycle
        from runs.bulk.forms import StartForm
        from runs.bulk.scope import runs_by_filter, runs_by_id

        form, query, keeps = StartForm(choices), as_query(given), choices.get("from_failed_step", False)
        form.check()
        if run_ids and query:
            raise click.UsageError("Give either run ids or filters, not both.")
        actor = Actor(environment, terminal_user(), form.cleaned_data["reason"])
        if len(run_ids) == 1:
            (run_id,) = run_ids
            with rehearsal() if dry_run else nullcontext():
                said = _replay_one(actor, run_id, keeps, **single) if verb == "replay" else _cancel_one(actor, run_id)
            click.echo(f"This would {verb} {run_id}. Nothing was changed." if dry_run else said)
            return
        if any(value not in (None, False) for value in single.values()):
            raise click.UsageError("--from-step, --payload and --cancel-original are for a single run id.")
        runs = runs_by_id(environment, run_ids) if run_ids else runs_by_filter(environment, query)
        action = lifecycle.draft(actor, verb, runs, query.urlencode(), keeps)
        try:
            _describe(action)
            if dry_run or not action.left or not (yes or not sys.stdin.isatty() or click.confirm("Go ahead?")):
                click.echo("Nothing was changed.")
                return
            action = form.start(actor, action, by_worker=False)
        finally:
            lifecycle.forget(environment.bulk_actions.filter(id=action.id))
        _see_through(actor, action)


def _cancel_one(actor: "Actor", run_id: str) -> str:
    from runs.actions.audited import cancel_run
    from runs.models import Run

    cancel_run(actor, run_id, "Cancelled from the command line.")
    is_cancelled = Run.objects.filter(id=run_id, status="cancelled").exists()
    return f"Cancelled {run_id}." if is_cancelled else f"Requested the cancellation of {run_id}."


def _replay_one(
    actor: "Actor",
    run_id: str,
    from_failed_step: bool,
    from_step: str | None,
    payload: str | None,
    cancel_original: bool,
) -> str:
    from runs.actions import audited

    if from_failed_step + (from_step is not None) + (payload is not None) > 1:
        raise click.UsageError("Give only one of --from-failed-step, --from-step and --payload.")
    if payload is not None:
        return audited.edit_and_run_again(actor, run_id, read_payload(payload), cancel_original=cancel_original)
    if cancel_original:
        raise click.UsageError("--cancel-original goes with --payload.")
    if from_step is not None:
        return audited.rerun_from_step(actor, run_id, from_step)
    return audited.replay_run(actor, run_id, from_failed_step=from_failed_step)


def _describe(action: "BulkAction") -> None:
    from runs.bulk.reports import Report
    from ui.formats import counted

    report, fate = Report(action), "is kept" if action.from_failed_step else "will run again"
    click.echo(f"{counted(action.total, 'run')} matched: {action.left:,} to {action.verb}, {action.skipped:,} to skip.")
    for reason, runs in report.skip_reasons.items():
        click.echo(f"  {runs:,} skipped: {printable(reason)}")
    for step, runs, not_kept in report.steps:
        but = f" in all but {not_kept:,}, where it may run again" if action.from_failed_step and not_kept else ""
        click.echo(f"  {printable(step)} already succeeded in {runs:,} of these, and {fate}{but}.")
    if report.caution:
        click.echo(f"  {report.caution}")


def _see_through(actor: "Actor", action: "BulkAction") -> None:
    from rich.markup import escape

    from runs.bulk import lifecycle, work
    from runs.bulk.reports import Report

    interrupt_when_stopped()
    try:
        with progress_bar(action.get_verb_display(), action.total) as show, held_stop_signals() as stop_if_asked:

            def report(now: "BulkAction") -> None:
                doing = escape(printable(Report(now).waiting_for or now.get_verb_display()))
                show(completed=now.total - now.left, description=doing)
                stop_if_asked()

            action = work.finish(action, report)
    except KeyboardInterrupt:
        action = lifecycle.stop(actor, action.id)
    said = f"{action.done:,} {Report(action).done_label.lower()}, {action.skipped:,} skipped"
    if action.stop_reason:
        raise click.ClickException(
            f"{action.stop_reason} Bulk action {action.id}: {said}, {action.left:,} not reached."
        )
    click.echo(f"Bulk action {action.id} finished: {said}.")
