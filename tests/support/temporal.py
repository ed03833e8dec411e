"""A real Temporal dev server on loopback, and real workers. Run as a module, it only fetches the server."""

import asyncio
import subprocess
import threading
import uuid
from contextlib import contextmanager
from datetime import timedelta

import platformdirs
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from tests.support.server import free_port
from tests.support.waiting import wait_for

VERSION = "1.7.0"
_QUICK = ['history.timerProcessorMaxTimeShift="10ms"']  # or no timer or retry takes less than a second


def fetch():
    """The `temporal` program, downloaded once into the user's cache."""
    prefix = platformdirs.user_cache_path("stepwell-tests") / "temporal" / VERSION
    if not prefix.exists():
        from console.postgres.download import download_package

        prefix.parent.mkdir(parents=True, exist_ok=True)
        download_package(f"temporalio-cli =={VERSION}", f"Temporal's CLI {VERSION}", prefix)
    return prefix / "bin" / "temporal"


class TemporalServer:
    """Keeps its data in `directory`, and its address, across `stop` and `start`."""

    def __init__(self, directory, port=None):
        self._directory, self._port = directory, port or free_port()
        self.address = f"127.0.0.1:{self._port}"
        self._process = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def start(self):
        command = [fetch(), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self._port)]
        command += ["--db-filename", self._directory / "temporal.db"]
        command += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF"]
        for setting in _QUICK:
            command += ["--dynamic-config-value", setting]
        log = self._directory / "temporal.log"
        with log.open("w") as output:
            self._process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        wait_for(lambda: self.address in log.read_text().replace("localhost", "127.0.0.1") or self._process.poll(), 60)
        assert self._process.poll() is None, log.read_text()

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def run(self, coroutine, seconds=60):
        """Await it on the loop that the clients and workers share."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(seconds)

    def namespace(self, name=None):
        """With no name, a new and empty one."""
        namespace = Namespace(self, name or f"test-{uuid.uuid4().hex[:8]}")
        if not name:
            request = RegisterNamespaceRequest(
                namespace=namespace.name, workflow_execution_retention_period=timedelta(days=1)
            )
            self.run(namespace.client.workflow_service.register_namespace(request))
        wait_for(namespace.answers)
        return namespace


class Namespace:
    """`client` is the SDK's own; `run` awaits its calls."""

    queue = "tests"

    def __init__(self, server, name):
        self.server, self.name, self.address, self.run = server, name, server.address, server.run
        self.client = self.run(Client.connect(self.address, namespace=name))

    def answers(self):
        try:
            return self.run(self.client.count_workflows()) is not None
        except RPCError:
            return False

    def start(self, workflow, *arguments, **options):
        """The new run's handle, which names that run and not just the workflow's latest."""
        options = {"id": f"workflow-{uuid.uuid4().hex[:8]}", "task_queue": self.queue, **options}
        started = self.run(self.client.start_workflow(workflow, args=arguments, **options))
        return self.client.get_workflow_handle(started.id, run_id=started.result_run_id)

    @contextmanager
    def worker(self, workflows, activities=(), **options):
        """Activities must be `async`. The sandbox is off, so workflows may be declared in a test's module."""
        options = {"task_queue": self.queue, "workflow_runner": UnsandboxedWorkflowRunner(), **options}

        async def enter():
            return await Worker(self.client, workflows=workflows, activities=activities, **options).__aenter__()

        worker = self.run(enter())
        try:
            yield worker
        finally:
            self.run(worker.__aexit__(None))


if __name__ == "__main__":
    fetch()
