"""Realtime between web processes that share only a database."""

import json
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.db import connection

from access.keys import add_key
from access.models import Environment, Key
from console import postgres
from tests.support.realtime import Realtime, frame, own_database_url, stream, web_process
from tests.support.server import SIGNING_KEY, Server
from tests.support.waiting import wait_for


def listeners():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN stepwell_realtime'")
        return cursor.fetchone()[0]


def test_messages_cross_processes_in_order_and_never_cross_environments(environment):
    add_key(environment, Key.Kind.SIGNING, SIGNING_KEY)
    add_key(Environment.objects.create(name="other"), Key.Kind.SIGNING, "0123")
    database = (own_database_url(), settings.SECRET_KEY)
    with web_process(*database) as first, web_process(*database) as second:
        here, there, outsider = Realtime(first), Realtime(second), Realtime(second, "0123")
        assert Realtime(first, "none").try_publish("1").status_code == 401
        here.publish("too early")
        assert listeners() == 0

        def write(writer):
            for number in range(20):
                # Each is several notifications, most of them alike.
                (here, there)[number % 2].publish(json.dumps([writer, number, "x" * 20_000]))

        with here.connect() as near, there.connect(here.token()) as far, outsider.connect() as elsewhere:
            assert listeners() == 2
            with ThreadPoolExecutor(3) as pool:
                list(pool.map(write, range(3)))
            seen_near, seen_far = ([frame(subscriber)["data"] for _ in range(60)] for subscriber in (near, far))
            assert seen_near == seen_far
            for writer in range(3):
                assert [data[1:] for data in seen_far if data[0] == writer] == [[n, "x" * 20_000] for n in range(20)]

            outsider.publish("theirs")
            assert frame(elsewhere)["data"] == "theirs"
            here.publish("a\0" * 5000, stream=True)
            assert "".join(stream(far)) == "a\0" * 5000
        wait_for(lambda: listeners() == 0)
        with there.connect() as again:
            here.publish("back")
            assert frame(again)["data"] == "back"


def test_subscribers_outlast_a_restart_of_the_database(migrated_dir):
    with (
        Server("dev", "--data-dir", migrated_dir) as server,
        web_process(
            postgres.database_url(migrated_dir), (migrated_dir / "secret-key").read_text(), mode="dev"
        ) as second,
        Realtime(server).connect() as near,
        Realtime(second).connect() as far,
    ):
        server.role("postgres").kill()
        wait_for(lambda: "has been started again" in server.output)

        # A process takes no message until its own subscribers would get it.
        wait_for(lambda: Realtime(server).try_publish("first").is_success)
        assert frame(near)["data"] == "first"
        wait_for(lambda: Realtime(second).try_publish("second").is_success)
        assert frame(near)["data"] == "second"
        Realtime(server).publish("third")
        wait_for(lambda: frame(far)["data"] == "third")
