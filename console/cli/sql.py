"""`stepwell sql`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from console.cli.output import format_option, print_table, printable
from console.cli.target import open_environment, target_options

if TYPE_CHECKING:
    from insights.queries.errors import QueryError

_EXCERPT = 60  # characters on each side of an error


@click.command(context_settings={"ignore_unknown_options": True})  # a query may begin with a -- comment
@click.argument("query", default="-")
@format_option
@target_options
def sql(query: str, output_format: str, **target: Any) -> None:
    """Run one SELECT on the Insights views. Without QUERY, or with -, it is read from standard input."""
    if query == "-":
        query = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")
    with open_environment(**target) as environment:
        from insights.queries.errors import Off, QueryError
        from insights.queries.running import run_query
        from insights.queries.writers import as_csv, as_json

        try:
            result = run_query(environment, query)
        except Off as error:
            raise click.ClickException(f"{error}\n\n{error.admin_sql}".strip()) from None
        except QueryError as error:
            raise click.ClickException("\n".join(map(printable, _describe(error, query)))) from None
    if output_format == "json":
        click.echo(as_json(result))
    elif output_format == "csv":
        click.echo(as_csv(result).encode(), nl=False)
    else:
        print_table([[column.name for column in result.columns], *result.rows], cell_width=None)
    if result.truncated:
        click.echo(result.notice, err=True)


def _describe(error: "QueryError", query: str) -> list[str]:
    lines = [str(error)]
    if error.line and error.column:
        label, start = f"Line {error.line}: ", max(0, error.column - 1 - _EXCERPT)
        excerpt = query.split("\n")[error.line - 1][start : error.column + _EXCERPT]
        lines += [label + excerpt, "^".rjust(len(label) + error.column - start)]
    return [*lines, error.hint] if error.hint else lines
