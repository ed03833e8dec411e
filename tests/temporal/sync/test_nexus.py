import uuid

import nexusrpc
from nexusrpc import handler
from temporalio import nexus, workflow
from temporalio.api.nexus.v1 import EndpointSpec, EndpointTarget
from temporalio.api.operatorservice.v1 import CreateNexusEndpointRequest

from runs.models import Attempt
from tests.temporal.sync.workflows import Wait, broken


@handler.service_handler
class Approvals:
    @nexus.workflow_run_operation
    async def ask(self, context: nexus.WorkflowRunOperationContext, name: str) -> nexus.WorkflowHandle[None]:
        if name in broken:
            raise nexusrpc.HandlerError("Closed for lunch", type=nexusrpc.HandlerErrorType.UNAVAILABLE)
        return await context.start_workflow(Wait.run, 0, id=name)


@workflow.defn
class Caller:
    @workflow.run
    async def run(self, endpoint: str) -> None:
        await workflow.create_nexus_client(service=Approvals, endpoint=endpoint).execute_operation(
            Approvals.ask, endpoint
        )


def test_a_nexus_call_retries_then_waits_for_the_workflow_that_it_started(followed, namespace):
    name = f"approvals-{uuid.uuid4().hex[:8]}"
    target = EndpointTarget(worker=EndpointTarget.Worker(namespace=namespace.name, task_queue=namespace.queue))
    request = CreateNexusEndpointRequest(spec=EndpointSpec(name=name, target=target))
    namespace.run(namespace.client.operator_service.create_nexus_endpoint(request))
    broken.add(name)
    with namespace.worker([Caller, Wait], nexus_service_handlers=[Approvals()]):
        handle = namespace.start(Caller.run, name)
        calls = Attempt.objects.filter(kind="nexus", name="Approvals.ask")
        followed.reaches(handle, "retrying")
        broken.remove(name)
        followed.reaches(handle, "waiting")
        namespace.run(namespace.client.get_workflow_handle(name).signal(Wait.go))
        followed.reaches(handle, "completed")
    first, *_, last = calls.order_by("number")
    assert (first.number, first.status, "Closed for lunch" in first.error) == (1, "failed", True)
    assert (last.status, last.input) == ("completed", f'"{name}"')
    assert followed.until(lambda: calls.filter(child_run__function__key="Wait").first()) == last
