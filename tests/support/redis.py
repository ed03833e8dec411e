"""A real Redis on loopback. Run as a module, it only fetches the server."""

import shutil
import socket
import subprocess

import platformdirs

from tests.support.server import free_port
from tests.support.waiting import wait_for


def fetch():
    """The machine's `redis-server`, or else conda-forge's, downloaded once into the user's cache."""
    if installed := shutil.which("redis-server"):
        return installed
    prefix = platformdirs.user_cache_path("stepwell-tests") / "redis" / "7"
    if not prefix.exists():
        from console.postgres.download import download_package

        prefix.parent.mkdir(parents=True, exist_ok=True)
        download_package("redis-server 7.*", "Redis 7", prefix)
    return prefix / "bin" / "redis-server"


class RedisServer:
    """Keeps its address across `stop` and `start`, and none of its data."""

    password = "the-brokers-password"

    def __init__(self):
        self._port = free_port()
        self.url = f"redis://:{self.password}@127.0.0.1:{self._port}/0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self._port), "--save", "", "--requirepass", self.password]
        self.process = subprocess.Popen([fetch(), *options], stdout=subprocess.DEVNULL)
        wait_for(self._listens)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        assert self.process.poll() is None, "redis-server did not start"
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self._port)) == 0


if __name__ == "__main__":
    fetch()
