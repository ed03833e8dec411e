"""The console from a terminal: `stepwell runs` and `stepwell send`. They work with or without a running server."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from console.cli.options import option
from console.cli.output import FORMATS, print_json, print_rows
from console.cli.target import open_environment, target_options

_RUN_COLUMNS = ("run_id", "status", "function_id", "queued_at", "duration_ms", "error_message")
_STEP_COLUMNS = ("step_name", "kind", "status", "attempts", "duration_ms", "error_message")

_format_option = option("--format", "output_format", type=click.Choice(FORMATS), default="table")


@click.group()
def runs() -> None:
    """List, show, replay and cancel runs."""


@runs.command("list")
@click.option("--status", multiple=True, help="May be repeated.")
@click.option("--function", help="The function's id.")
@click.option("--app", help="The app's id.")
@click.option("--source", help="Where the run executes, such as engine.")
@click.option("-q", "--search", "q", help="A run id, an event id, a whole payload value, or user.id = 42.")
@click.option("--error", help="Part of the error of a failed or retrying run.")
@click.option("--failed-step", help="The step that failed the run.")
@click.option("--min-duration", help="Of the run by the clock, such as 2.5s.")
@click.option("--max-duration", help="Of the run by the clock.")
@click.option("--min-active", help="Of the time in which the run's code was executing.")
@click.option("--step", help="The name of a step that the run has.")
@click.option("--min-step-duration", help="Of that step, or of any.")
@click.option("--backlog", flag_value="true", default=None, help="Only runs with work that is due and has no slot yet.")
@click.option("--last", help="A span that ends now, such as 2h.")
@click.option("--since", help="An ISO 8601 time.")
@click.option("--until", help="An ISO 8601 time.")
@click.option("--time", help="What the range applies to: ended, queued, started or step.")
@click.option("--sort", help="newest, oldest or slowest.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, show_default=True)
@_format_option
@target_options
def list_runs(
    data_dir: Path | None, database_url: str | None, environment: str, limit: int, output_format: str, **chosen: Any
) -> None:
    """The runs that match, newest first."""
    with open_environment(data_dir, database_url, environment) as found:
        from django.http import QueryDict
        from django.utils.http import urlencode

        from runs.api.schemas import RunOut
        from runs.filters import RunFilter

        query = QueryDict(urlencode({name: value for name, value in chosen.items() if value is not None}, doseq=True))
        page = RunFilter(query, found).page(None, limit)
        print_rows([RunOut.from_orm(run).model_dump() for run in page.items], _RUN_COLUMNS, output_format)
        if page.next:
            click.echo(f"These are the first {limit:,}; more match. Raise --limit to see them.", err=True)


@runs.command()
@click.argument("run_id")
@_format_option
@target_options
def show(run_id: str, output_format: str, **target: Any) -> None:
    """One run and its steps."""
    with open_environment(**target) as environment:
        from runs.api.routes import describe_run
        from runs.api.schemas import RunDetailOut

        run = RunDetailOut.from_orm(describe_run(environment, run_id)).model_dump()
        if output_format == "json":
            print_json(run)
            return
        if output_format == "table":
            print_rows([run], _RUN_COLUMNS, output_format)
        steps = [{**step["attempts"][-1], **step, "attempts": len(step["attempts"])} for step in run["steps"]]
        print_rows(steps, _STEP_COLUMNS, output_format)


@runs.command()
@click.argument("run_id")
@target_options
def replay(run_id: str, **target: Any) -> None:
    """Run it again with the same event, and print the new run's id."""
    with open_environment(**target) as environment:
        from runs.actions import replay_runs
        from runs.lookups import one_run

        click.echo(replay_runs(one_run(environment, run_id)).only())


@runs.command()
@click.argument("run_id")
@target_options
def cancel(run_id: str, **target: Any) -> None:
    """End an open run now."""
    with open_environment(**target) as environment:
        from runs.actions import cancel_runs
        from runs.lookups import one_run

        cancel_runs(one_run(environment, run_id), "Cancelled from the command line.").only()
        click.echo(f"Cancelled {run_id}.")


@click.command()
@click.argument("name")
@click.argument("payload", default="{}")
@target_options
def send(name: str, payload: str, **target: Any) -> None:
    """Send an event and print its id. PAYLOAD is a JSON object, or - to read one from standard input."""
    with open_environment(**target) as environment:
        from events.actions import send_typed_event
        from events.models import Event
        from events.payloads import InvalidJSON, to_text

        try:
            text = to_text(sys.stdin.buffer.read() if payload == "-" else os.fsencode(payload))
        except InvalidJSON as error:
            raise click.ClickException(f"The payload is {error}.") from None
        click.echo(send_typed_event(environment, name, text, Event.Origin.COMMAND_LINE))
