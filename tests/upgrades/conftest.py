import uuid

import psycopg
import pytest
from psycopg.conninfo import make_conninfo


@pytest.fixture
def empty_database(django_db_modify_db_settings):
    """Makes one, and gives its URL. With `owned`, that is of a role that is no superuser."""
    cluster_url = django_db_modify_db_settings.url

    def make(owned=False):
        name = f"own_{uuid.uuid4().hex}"
        with psycopg.connect(cluster_url, autocommit=True) as cluster:
            cluster.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'it''s a secret'")
            cluster.execute(f"CREATE DATABASE {name} OWNER {name}")
        return make_conninfo(cluster_url, dbname=name, **({"user": name, "password": "it's a secret"} if owned else {}))

    return make
