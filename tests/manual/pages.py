"""The project's Markdown, and the examples in it."""

import re
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted(page for pattern in ("*.md", "docs/*.md", "examples/*/README.md") for page in ROOT.glob(pattern))

# The commands that are parsed but not run as written, and why. Any other is run.
NOT_RUN = {
    r"stepwell (dev|start)\b": "starts a server; only the tutorial's is started",
    r"INNGEST_DEV=1 ": "starts an app; only the tutorial's is started",
    r"stepwell (user|backup|restore)\b": "needs an installation of its own, as in tests/access and tests/upgrades",
    r"(make|uv|npm|\.venv/bin/python) ": "installs, builds, tests or measures",
    r"(docker|temporal) ": "needs another program",
    r"export ": "sets a variable for another program",
}


@cache
def tokens(page):
    return MarkdownIt("js-default").parse(page.read_text())


def inline(page, kind):
    return [child for token in tokens(page) for child in token.children or () if child.type == kind]


def blocks(page, language):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [command for line in lines if (command := re.sub(r"(^|\s+)# .*", "", line))]


def runnable(page):
    return [command for command in commands(page) if not any(re.match(start, command) for start in NOT_RUN)]
