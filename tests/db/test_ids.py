import re
import subprocess
import sys
from itertools import islice

from django.db.models import F

from access.models import Environment
from db.arrays import AnyOf, text_array
from db.fields import ID_PATTERN, new_ids


def test_ids_made_together_are_distinct_and_look_like_any_other():
    ids = {*islice(new_ids(), 3000), *islice(new_ids(), 3000)}
    assert len(ids) == 6000
    assert all(re.fullmatch(ID_PATTERN, one) for one in ids)


def test_forked_processes_share_no_ids():
    script = """
import os, console.settings, db.fields
next(db.fields.new_ids())
os.fork()
os.write(1, next(db.fields.new_ids()).encode())
"""
    ids = re.findall(ID_PATTERN, subprocess.check_output([sys.executable, "-c", script], text=True))
    assert len({one[10:] for one in ids}) == 2  # after their times


def test_an_array_keeps_any_text(db):
    names = ['a","b', "ends with \\", "{NULL}", "NULL", " 100%s ", "it's"]
    Environment.objects.bulk_create(Environment(name=name) for name in [*names, "a", "b"])
    assert sorted(one.name for one in Environment.objects.filter(AnyOf(F("name"), text_array(names)))) == sorted(names)
    assert not Environment.objects.filter(AnyOf(F("name"), text_array([])))
