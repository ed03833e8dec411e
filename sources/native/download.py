from collections.abc import AsyncIterator

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from access.models import Environment
from runs.lookups import one_run
from sources.files.spool import Spool
from sources.native.export import export_runs


def download_run(environment: Environment, run_id: str) -> StreamingHttpResponse:
    """It is read whole before any is sent, so that a failure is an error and never a short file."""
    run, lines = one_run(environment, run_id), Spool[bytes]()
    lines.extend(line for _, line in export_runs(run))

    async def send() -> AsyncIterator[bytes]:
        with lines:
            for line in lines:
                yield line

    headers = {"Content-Disposition": content_disposition_header(True, f"{run_id}.json")}
    return StreamingHttpResponse(send(), content_type="application/json", headers=headers)
