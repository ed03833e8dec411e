import subprocess
import sys

import pytest
from temporalio.client import WorkflowFailureError

from tests.support.waiting import wait_for


def test_the_example_charges_every_month_until_it_is_cancelled(namespace, request):
    options = ["--address", namespace.address, "--namespace", namespace.name, "--month-seconds", "0.5"]
    command, root = [sys.executable, "-m", "examples.temporal", *options], request.config.rootpath
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as example:
        try:
            assert "Serving" in example.stdout.readline()
            flaky = namespace.client.get_workflow_handle("subscription-flaky-card")
            wait_for(lambda: namespace.run(flaky.query("state"))["status"] == "active")
            namespace.run(flaky.signal("cancel"))
            months = namespace.run(flaky.result())
            assert namespace.run(flaky.query("state")) == {"status": "cancelled", "months_paid": months}
            events = namespace.run(flaky.fetch_history()).events
            assert max(event.activity_task_started_event_attributes.attempt for event in events) == 3
            with pytest.raises(WorkflowFailureError) as failure:
                namespace.run(namespace.client.get_workflow_handle("subscription-expired-card").result())
            assert failure.value.cause.cause.type == "CardDeclined"
        finally:
            example.kill()
