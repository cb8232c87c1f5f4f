"""Listening on loopback, and running the web app inside the gateway's event loop."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

import uvicorn

from openclaw_store.errors import GatewayError
from openclaw_store.gateway import Gateway

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

    from openclaw_service.mcp import McpTools


@dataclass(slots=True)
class Site:
    """What the web app serves."""

    gateway: Gateway
    token: str
    """An edit of the config may replace it."""
    mcp: "McpTools | None" = None


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=2048)
    except OSError as error:
        raise GatewayError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Stop the program that uses it, or set gateway.port."
        ) from error


class _OnFirstRequest:
    """Importing FastAPI takes half a second, which a restart should spend on answering chats."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._app: ASGIApp | None = None

    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        if self._app is None:
            module = await asyncio.to_thread(import_module, "openclaw_service.web.app")
            self._app = self._app or module.create_app(self._site)
        await self._app(scope, receive, send)


@asynccontextmanager
async def serving(site: Site, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        _OnFirstRequest(site),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=1,
    )
    config.load()
    # `Server.serve` would take over the signals, and wake ten times a second.
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    try:
        yield
    finally:
        await server.shutdown()
