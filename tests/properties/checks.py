"""What must hold of whatever a parser has let through."""

import json
from contextlib import contextmanager
from decimal import Decimal
from io import BytesIO

from django.db import transaction
from django.test import Client

from runs.models import Run
from sources.files.reading import read_file
from sources.native.export import export_runs


@contextmanager
def undone():
    """Examples share their test's database, and each must find it as the first did."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def exactly(text):
    """The standard library's reading, with numbers as they were written."""
    return json.loads(text, parse_int=Decimal, parse_float=lambda digits: ("number", digits), parse_constant=_not_json)


def shown(path):
    response = Client().get(path)
    assert response.status_code == 200, response.content
    return response.content


def assert_run_can_be_read(run_id):
    """On its page, through the API, and from its export."""
    shown(f"/env/dev/runs/{run_id}/")
    assert exactly(shown(f"/api/runs/{run_id}"))["run_id"] == run_id
    export = b"".join(line for _, line in export_runs(Run.objects.filter(id=run_id)))
    assert list(read_file(BytesIO(export), "export.json", 2**30))


def _not_json(name):
    raise AssertionError(f"{name} is not JSON")
