"""Every link leads somewhere, and every page can be found."""

import re
from itertools import pairwise
from urllib.parse import urlsplit

from tests.manual.pages import PAGES, ROOT, inline, tokens


def links(page):
    """Those within the project, each as a path and an anchor."""
    written = [token.attrs["href"] for token in inline(page, "link_open")]
    written += [token.attrs["src"] for token in inline(page, "image")]
    parts = [urlsplit(address) for address in written]
    return [((page.parent / one.path).resolve() if one.path else page, one.fragment) for one in parts if not one.scheme]


def anchors(page):
    """As GitHub makes them."""
    headings = [text.content for opening, text in pairwise(tokens(page)) if opening.type == "heading_open"]
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_link_and_anchor_resolves():
    found = [(page, *link) for page in PAGES for link in links(page)]
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchors(target).count(anchor) != 1)
    ]
    assert found
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert [page.name for page in ROOT.glob("docs/*.md") if page not in linked] == []
