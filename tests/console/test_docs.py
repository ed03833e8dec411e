"""The reference pages name everything that there is."""

import re
from pathlib import Path

from console.api import api
from console.cli import main
from runs.filters import RunFilter

DOCS = Path(__file__).parents[2] / "docs"


def commands(group, prefix="stepwell"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def test_every_command_and_setting_is_documented():
    text = (DOCS / "cli.md").read_text()
    names = [name for name, _ in commands(main)]
    names += [option.opts[0] for _, command in commands(main) for option in command.params if option.envvar]
    assert [name for name in names if f"`{name}" not in text] == []


def test_every_api_call_is_documented():
    text = (DOCS / "api.md").read_text()
    paths = api.get_openapi_schema()["paths"]
    calls = [f"{method.upper()} {re.sub('{.*?}', '{id}', path)}" for path in paths for method in paths[path]]
    assert [call for call in calls if f"`{call}`" not in text] == []


def test_every_run_filter_is_documented_and_is_an_option():
    names = set(RunFilter.base_filters)
    assert [name for name in names if f"`{name}`" not in (DOCS / "api.md").read_text()] == []
    for command in ("list", "replay", "cancel"):
        assert names - {option.name for option in main.commands["runs"].commands[command].params} <= {"sort"}
