from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def option(name: str, *aliases: str, **settings: Any) -> Decorator:
    """An option that can also be set as STEPWELL_<NAME>."""
    variable = f"STEPWELL_{name.removeprefix('--').replace('-', '_').upper()}"
    return click.option(name, *aliases, envvar=variable, show_envvar=True, show_default=True, **settings)


def options(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


database_options = options(
    option("--data-dir", type=click.Path(path_type=Path, resolve_path=True), help="Where Stepwell keeps its data."),
    option("--database-url", help="Use this PostgreSQL instead of the embedded one."),
)
