"""`stepwell seed`, and the sample history of `stepwell demo`."""

import logging
from typing import TYPE_CHECKING, Any

import click

from console import postgres
from console.cli.options import option
from console.cli.progress import progress_bar
from console.cli.signals import held_stop_signals, interrupt_when_stopped
from console.cli.target import open_environment, target_options

if TYPE_CHECKING:
    from access.models import Environment
    from console.samples.seeding import Seeding

_MOST_RUNS = 100_000_000
_DEMO_RUNS = 15_000  # in 30 days


def _check_count(_context: click.Context, _option: click.Parameter, text: str) -> int:
    digits = text.replace(",", "").replace("_", "")
    if not (digits.isdecimal() and len(digits) < 20 and 1 <= int(digits) <= _MOST_RUNS):
        raise click.BadParameter(f'"{text}" is not a whole number from 1 to {_MOST_RUNS:,}.')
    return int(digits)


@click.command()
@option("--runs", default="20000", metavar="N", callback=_check_count, help="How many runs to add.")
@target_options
def seed(runs: int, **target: Any) -> None:
    """Add sample history: runs of an example shop over the last 30 days."""
    interrupt_when_stopped()
    target["data_dir"] = target["data_dir"] or postgres.home() / "dev"  # samples never go to production unasked
    with open_environment(**target, create=True) as environment:
        from console.samples.apps import NameTaken
        from console.samples.seeding import Seeding
        from console.stamp import DEV
        from console.startup import read_stamp
        from ui.formats import counted

        if refusal := read_stamp().mode_problem(DEV):
            raise click.ClickException(refusal)
        logging.getLogger("engine").setLevel(logging.WARNING)  # registering the sample apps is no sync to announce
        try:
            seeding = Seeding(environment)
        except NameTaken as error:
            raise click.ClickException(str(error)) from None
        try:
            _add(seeding, runs, compacts=True)
        except KeyboardInterrupt:
            raise click.ClickException(f"Stopped. {seeding.added:,} whole runs were added, oldest first.") from None
        click.echo(f"Added {counted(runs, 'sample run')} to the environment {environment.name}.")


def fill_demo(environment: "Environment", shop_origin: str) -> None:
    """30 days at the first start, and at a later one the time since the last."""
    from console.samples.example import forget_shop
    from console.samples.seeding import Seeding
    from console.samples.situations import stage_situations

    seeding = Seeding(environment, shop_origin)
    if runs := round(_DEMO_RUNS * seeding.narrow_to_gap()):
        _add(seeding, runs, compacts=False)  # that is half the work, and the worker is about to start
    stage_situations(environment, shop_origin)
    forget_shop()


def _add(seeding: "Seeding", runs: int, compacts: bool) -> None:
    from django.db import DatabaseError

    from console.samples.seeding import tidy_tables
    from db.errors import cause_of
    from runs.rollups.compaction import compact

    with progress_bar("Adding sample history", runs) as show:
        try:
            with held_stop_signals() as stop_if_asked:

                def on_saved() -> None:
                    show(completed=seeding.added)
                    if compacts:
                        compact()
                    stop_if_asked()

                seeding.add(runs, on_saved)
            show(description="Updating statistics")
            tidy_tables()
        except DatabaseError as error:
            raise click.ClickException(f"The database failed after {seeding.added:,} runs: {cause_of(error)}") from None
