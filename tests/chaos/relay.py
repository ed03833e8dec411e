"""Stands between Stepwell and PostgreSQL as a network would, so that connections can be cut."""

import re
import socket
import threading
from contextlib import suppress
from functools import partial

from psycopg.conninfo import conninfo_to_dict

# The end of PostgreSQL's answer to a COMMIT, or to a query that is its own transaction, as the storing of events is.
_COMMITTED = re.compile(rb"(COMMIT|SELECT \d+)\x00Z\x00\x00\x00\x05I\Z")


class Relay:
    def __init__(self, database_url):
        parts = conninfo_to_dict(database_url)
        self._target = f"{parts['host']}/.s.PGSQL.{parts['port']}"
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"postgresql://{parts['user']}:{parts['password']}@127.0.0.1:{self.port}/{parts['dbname']}"
        self._clients = set()
        self.is_hiding_commits, self.commits_hidden = False, 0

    def __enter__(self):
        _in_background(self._accept)
        return self

    def __exit__(self, *_):
        _cut(self._listener)
        self._listener.close()
        self.cut_all()

    def cut_all(self):
        for client in list(self._clients):
            _cut(client)

    def _accept(self):
        with suppress(OSError):
            while True:
                _in_background(partial(self._serve, self._listener.accept()[0]))

    def _serve(self, client):
        with suppress(OSError), client, socket.socket(socket.AF_UNIX) as server:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.connect(self._target)
            self._clients.add(client)
            answers = _in_background(partial(_forward, server, client, self._hides))
            _forward(client, server, lambda _: False)
            answers.join()
            self._clients.remove(client)

    def _hides(self, answer):
        """The worst moment for a cut: the transaction has committed, and its client will never know."""
        if not (self.is_hiding_commits and _COMMITTED.search(answer)):
            return False
        self.commits_hidden += 1
        return True


def _forward(source, destination, is_last):
    with suppress(OSError):
        while (data := source.recv(2**16)) and not is_last(data):
            destination.sendall(data)
    _cut(source)
    _cut(destination)


def _cut(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _in_background(work):
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
