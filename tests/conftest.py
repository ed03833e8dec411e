import subprocess

import pytest
from django.conf import settings
from django.db import connection
from psycopg.conninfo import conninfo_to_dict

from access.keys import forget_keyring
from access.models import Environment
from console.postgres import EmbeddedPostgres
from tests.support.directories import scratch_directory
from tests.support.engine import Engine
from tests.support.sdk import SdkApp
from tests.support.server import SIGNING_KEY, Server, stepwell
from tests.support.typescript import TypeScriptApp


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    with scratch_directory() as directory, EmbeddedPostgres(directory) as postgres:
        parameters = conninfo_to_dict(postgres.url)
        del parameters["dbname"]
        settings.DATABASES["default"]["OPTIONS"] |= parameters
        yield postgres


@pytest.fixture
def transactional_db(django_db_setup, django_db_blocker):
    """As pytest-django's, but it empties the tables with DELETE: TRUNCATE takes longer than most tests do."""
    with django_db_blocker.unblock():
        yield
        connection.close()
        deletions = [f"DELETE FROM {table}" for table in connection.introspection.django_table_names()]
        with connection.cursor() as cursor:
            cursor.execute(";".join(["SET LOCAL session_replication_role = replica", *deletions]))  # fires no trigger
        connection.close()


@pytest.fixture
def environment(transactional_db):
    forget_keyring()
    return Environment.objects.create(name="dev")


@pytest.fixture
def engine(environment):
    """The real router and dispatcher, stepped by the test, which also plays the app."""
    return Engine(environment)


@pytest.fixture(scope="session")
def server():
    """One `stepwell dev`, with signatures on, for the tests that do not disturb it."""
    options = ("--signing-key", SIGNING_KEY, "--event-key", "test", "--retry-interval", "0.2")
    with scratch_directory() as directory, Server("dev", "--data-dir", directory, *options) as running:
        yield running
        assert "Traceback" not in running.output


@pytest.fixture
def app(server):
    with SdkApp(server) as running:
        yield running


@pytest.fixture(params=[4, 3], ids=["v4", "v3"])
def ts(server, request):
    """Each major version of the TypeScript SDK in turn."""
    with TypeScriptApp(server, request.param) as running:
        yield running


@pytest.fixture
def ts4(server):
    with TypeScriptApp(server, 4) as running:
        yield running


@pytest.fixture
def scratch():
    with scratch_directory() as directory:
        yield directory


@pytest.fixture
def data_dir(scratch):
    return scratch / "data"


@pytest.fixture(scope="session")
def migrated_original():
    with scratch_directory() as directory:
        # Any command migrates a directory that exists. This one then finds no environment in it.
        assert "no environment" in stepwell("runs", "list", "--data-dir", directory).stderr
        yield directory


@pytest.fixture
def migrated_dir(migrated_original, data_dir):
    """A data directory with empty tables, for tests that are not about the first start."""
    subprocess.run(["cp", "-a", migrated_original, data_dir], check=True)
    return data_dir
