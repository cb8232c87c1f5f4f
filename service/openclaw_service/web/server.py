"""Listening, and running the web app inside the gateway's event loop.

A restart should spend its time on answering chats, so the HTTP server is imported at the first
connection, and FastAPI at the first request that is not for `/healthz`.
"""

import asyncio
import errno
import logging
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from openclaw_service.web.site import Site
from openclaw_store import GatewayError

if TYPE_CHECKING:
    import uvicorn

__all__ = ["Site", "listen", "serving", "url_of"]

log = logging.getLogger(__name__)

_THIS_HOST = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(port: int, address: str = "127.0.0.1") -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        if error.errno == errno.EADDRINUSE:
            raise GatewayError(
                f"Cannot listen on port {port}: {cause}. "
                "Stop the program that uses it, or set gateway.port."
            ) from error
        raise GatewayError(
            f"Cannot listen on {address}, port {port}: {cause}. Set gateway.bind or gateway.port."
        ) from error


def url_of(listener: socket.socket) -> str:
    """Where a client on this host finds the listener."""
    address, port, *_ = listener.getsockname()
    address = _THIS_HOST.get(address, address)
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


@asynccontextmanager
async def serving(site: Site, listener: socket.socket) -> AsyncIterator[None]:
    starting = asyncio.create_task(_start_when_called(site, listener))
    try:
        yield
    finally:
        starting.cancel()
        await asyncio.wait([starting])
        if not starting.cancelled():
            await starting.result().shutdown()


async def _start_when_called(site: Site, listener: socket.socket) -> "uvicorn.Server":
    loop, called = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener.fileno(), called.set)
    try:
        await called.wait()
    finally:
        loop.remove_reader(listener.fileno())
    while True:
        try:
            module = await asyncio.to_thread(import_module, "openclaw_service.web.connections")
        except (OSError, ImportError) as error:  # such as for a passing lack of file descriptors
            log.error("The HTTP server cannot start, and will try again: %s", error)
            await asyncio.sleep(1)
        else:
            server: uvicorn.Server = await module.start_server(site, listener)
            return server
