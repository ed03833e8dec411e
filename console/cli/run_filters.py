"""The runs list's filters as options. They are spelt out, so that --help needs no Django."""

from typing import TYPE_CHECKING, Any

import click

from console.cli.options import options

if TYPE_CHECKING:
    from django.http import QueryDict

filter_options = options(
    click.option("--status", multiple=True, help="May be repeated."),
    click.option("--function", help="The function's id."),
    click.option("--app", help="The app's id."),
    click.option("--except-app", multiple=True, help="An app to leave out. May be repeated."),
    click.option("--source", help="Where the run executes, such as engine."),
    click.option("-q", "--search", "q", help="A run id, an event id, a whole payload value, or user.id = 42."),
    click.option("--error", help="Part of the error of a failed or retrying run."),
    click.option("--failed-step", help="The step that failed the run."),
    click.option("--error-group", help="The id of a group on the Errors page."),
    click.option("--recovery", help="What has become of a failure, such as unrecovered."),
    click.option("--imported", help="The id of an import, as in the link that it gave."),
    click.option("--min-duration", help="Of the run by the clock, such as 2.5s."),
    click.option("--max-duration", help="Of the run by the clock."),
    click.option("--min-active", help="Of the time in which the run's code was executing."),
    click.option("--step", help="The name of a step that the run has."),
    click.option("--min-step-duration", help="Of that step, or of any."),
    click.option(
        "--backlog", flag_value="true", default=None, help="Only runs with work that is due and has no slot yet."
    ),
    click.option("--last", help="A span that ends now, such as 2h."),
    click.option("--since", help="An ISO 8601 time."),
    click.option("--until", help="An ISO 8601 time."),
    click.option("--time", help="What the range applies to: ended, queued, started or step."),
)


def as_query(chosen: dict[str, Any]) -> "QueryDict":
    from django.http import QueryDict
    from django.utils.http import urlencode

    return QueryDict(urlencode({name: value for name, value in chosen.items() if value is not None}, doseq=True))
