"""Serve the apps and, once the main two are synced, send them traffic: INNGEST_DEV=1 python -m shop"""

import argparse
import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable

import fastapi
import inngest.fast_api
import uvicorn

from shop import traffic
from shop.apps import APPS, SIDE_APPS

app = fastapi.FastAPI()
for path, module in (APPS | SIDE_APPS).items():
    module.client.logger.setLevel(logging.CRITICAL)  # the server shows each failure, with its stack
    inngest.fast_api.serve(app, module.client, module.FUNCTIONS, serve_path=path)
unsynced = set(APPS)


@app.middleware("http")
async def open_once_synced(
    request: fastapi.Request, call_next: Callable[[fastapi.Request], Awaitable[fastapi.Response]]
) -> fastapi.Response:
    """An event sent before the server knows the functions would start nothing."""
    response = await call_next(request)
    if request.method == "PUT" and response.status_code == 200 and request.url.path in unsynced:
        unsynced.remove(request.url.path)
        if not unsynced:
            app.state.traffic = asyncio.create_task(traffic.generate())
    return response


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--fd", type=int, help="serve on this open socket instead")
    arguments = parser.parse_args()
    config = uvicorn.Config(app, port=arguments.port, log_level="warning", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([socket.socket(fileno=arguments.fd)] if arguments.fd else None)


main()
