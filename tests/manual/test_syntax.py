"""Even the commands that no test runs are ones that the shell, `stepwell` and `make` accept."""

import re
import shlex
import subprocess

import click
import pytest

from console.cli import main
from tests.manual.pages import PAGES, ROOT, commands, inline, runnable


def subcommand(words):
    """The command that these words name, and the rest of them."""
    command = main
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem)
def test_the_commands_that_are_not_run_parse(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["bash", "-n"], input="\n".join(commands(page)), text=True, check=True)
    for line in [line for line in commands(page) if line not in runnable(page)]:
        program, *words = shlex.split(line)
        if program == "make":
            subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
        elif program == "stepwell":
            if words[0] == "restore":
                (tmp_path / words[1]).touch()
            command, arguments = subcommand(words)
            command.make_context(line, arguments).close()


def test_the_commands_in_the_text_exist_with_their_options():
    spans = [token.content.split() for page in PAGES for token in inline(page, "code_inline")]
    mentions = [words[1:] for words in spans if words[0] == "stepwell"]
    assert mentions
    for words in mentions:
        command, arguments = subcommand(words)
        known = {"--help", *(name for parameter in command.params for name in parameter.opts)}
        assert {word for word in arguments if re.match("--?[a-z]", word)} <= known, words
