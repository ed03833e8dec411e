"""Which namespace an address and a name really lead to."""

from sources.temporal.client import call
from sources.temporal.models import Namespace


def temporal_id_of(namespace: Namespace) -> str:
    """Connecting succeeds whatever the namespace's name, and this does not. Raises `TemporalError`."""
    from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest

    request = DescribeNamespaceRequest(namespace=namespace.name)
    answer = call(namespace, lambda client: client.workflow_service.describe_namespace(request, retry=True))
    return answer.namespace_info.id


def twin_of(namespace: Namespace, temporal_id: str) -> Namespace | None:
    """The same namespace, followed under another address."""
    others = Namespace.objects.live().filter(environment=namespace.environment_id).exclude(id=namespace.id or 0)
    return others.filter(temporal_id=temporal_id).first() if temporal_id else None
