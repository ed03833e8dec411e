from pathlib import Path

from django.db import connection

# Each line is a message and its pattern. A message alone is its own pattern.
MESSAGES = Path(__file__).with_name("messages.txt").read_text(encoding="utf-8")


def pattern_of(message):
    with connection.cursor() as cursor:
        cursor.execute("SELECT error_pattern(%s)", [message])
        return cursor.fetchone()[0]


def test_ids_and_amounts_are_masked_and_codes_are_not(db):
    pairs = [line.split("  =>  ") for line in MESSAGES.strip().splitlines()]
    assert [(pair[0], found) for pair in pairs if (found := pattern_of(pair[0])) != pair[-1]] == []


def test_lines_are_joined_and_a_message_cannot_mark_its_own_ids(db):
    assert pattern_of("\n No order\n\t\x01503 \n") == "No order *"
    assert pattern_of(None) == ""


def test_a_long_message_is_cut_at_the_same_word_whatever_its_ids(db):
    assert len({pattern_of(f"Order {'7' * digits} " + "is not right " * 500) for digits in (1, 9, 80)}) == 1


def test_a_hostile_message_is_read_only_so_far(db):
    for piece in ("a", "1", "a1", "aB-", "a@", "1.", "a:", "ab_", "code ", ")=(", "*, ", "Jan 1 ", "get /"):
        assert pattern_of(piece * 200_000 + " the end") == pattern_of((piece * 1000)[:1000])
