"""The console from a terminal: `stepwell runs` and `stepwell send`. They work with or without a running server."""

import json
from pathlib import Path
from typing import Any

import click

from console.cli.output import format_option, print_json, print_rows, printable
from console.cli.payloads import read_payload
from console.cli.recovery import cancel, replay
from console.cli.run_filters import as_query, filter_options
from console.cli.target import open_environment, target_options

_RUN_COLUMNS = ("run_id", "status", "function_id", "queued_at", "duration_ms", "error_message")
_STEP_COLUMNS = ("step_name", "kind", "status", "attempts", "duration_ms", "error_message")


@click.group(commands=[replay, cancel])
def runs() -> None:
    """List, show, replay and cancel runs."""


@runs.command("list")
@filter_options
@click.option("--sort", help="newest, oldest or slowest.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, show_default=True)
@format_option
@target_options
def list_runs(
    data_dir: Path | None,
    database_url: str | None,
    environment: str | None,
    limit: int,
    output_format: str,
    **chosen: Any,
) -> None:
    """The runs that match, newest first."""
    with open_environment(data_dir, database_url, environment) as found:
        from runs.api.schemas import RunOut
        from runs.filters import RunFilter

        page = RunFilter(as_query(chosen), found).page(None, limit)
        print_rows([RunOut.from_orm(run).model_dump() for run in page.items], _RUN_COLUMNS, output_format)
        if page.next:
            click.echo(f"These are the first {limit:,}; more match. Raise --limit to see them.", err=True)


@runs.command()
@click.argument("run_id")
@format_option
@target_options
def show(run_id: str, output_format: str, **target: Any) -> None:
    """One run and its steps, and why it is not moving or ran twice."""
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
        if output_format == "table":
            for diagnosis in run["diagnoses"]:
                _print_diagnosis(diagnosis)


def _print_diagnosis(diagnosis: dict[str, Any]) -> None:
    evidence = [f"  {link['label']}: {link['href']}" for link in diagnosis["evidence"]]
    calls = [fix for fix in diagnosis["fixes"] if fix["post"]]
    fixes = [f"  {fix['label']}: POST {fix['post']} {json.dumps(fix['body'])}" for fix in calls]
    click.echo("\n".join(map(printable, ["", diagnosis["sentence"], *evidence, *fixes])))


@click.command()
@click.argument("name")
@click.argument("payload", default="{}")
@target_options
def send(name: str, payload: str, **target: Any) -> None:
    """Send an event and print its id. PAYLOAD is a JSON object, or - to read one from standard input."""
    with open_environment(**target) as environment:
        from access.audit import Actor, terminal_user
        from events.actions import send_typed_event
        from events.models import Event

        actor = Actor(environment, terminal_user())
        click.echo(send_typed_event(actor, name, read_payload(payload), Event.Origin.COMMAND_LINE))
