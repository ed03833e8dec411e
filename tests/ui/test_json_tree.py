import pytest

from ui.json_tree import view_json


def test_two_levels_are_open_unless_they_are_long():
    tree = view_json(f'{{"short": {{"deep": [1]}}, "long": {list(range(1000))}}}')["tree"]
    assert [part.startswith(" open") for part in tree.split("<details")[1:]] == [True, True, False, False]
    assert " 1,000 items ]" in tree
    assert view_json(str([[0] * 100] * 100))["tree"].count("<details open") == 1


def test_the_limit_is_in_bytes():
    assert "tree" in view_json(f'"{"a" * 60_000}"')
    assert view_json(f'"{"é" * 60_000}"')["size"] == 120_002


@pytest.mark.parametrize("text", ["[" * 300 + "]" * 300, "[" * 20_000 + "]" * 20_000, "not JSON"], ids=len)
def test_what_cannot_be_a_tree_is_shown_as_text(text):
    assert view_json(text) == {"text": text}
