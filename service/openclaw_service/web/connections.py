"""The HTTP server, with limits on what its connections can make us hold. uvicorn sets none."""

import asyncio
import resource
import socket
from functools import partial
from http import HTTPStatus
from importlib import import_module
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from openclaw_service.web.guard import Guard
from openclaw_service.web.health import health_response
from openclaw_service.web.problems import problem
from openclaw_service.web.site import Site

MAX_CONNECTIONS = 2000
MAX_HEAD_BYTES = 64_000
MAX_HEADERS = 100
MAX_PIPELINED = 16
MAX_UNSENT_BYTES = 64_000_000
"""For all connections together, whose readers are slower than we write."""
STALLED_BYTES = 500_000
"""What each of those counts for at the least."""
COPIES = 4
"""Its handler holds the rows that come next too, at several stages of their encoding."""


async def start_server(site: Site, listener: socket.socket) -> uvicorn.Server:
    # The other half of the file descriptors is for the database, the models and the channels.
    most = min(MAX_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)
    protocol: Any = partial(_Connection, _Pool(most))
    config = uvicorn.Config(
        Guard(_LazyApp(site), site, most),
        http=protocol,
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
    return server


class _LazyApp:
    """Answers health checks itself, and loads the web app for anything else."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == "/healthz" and scope["method"] in ("GET", "HEAD"):
            await health_response(self._site)(scope, receive, send)
            return
        if self._app is None:
            module = await asyncio.to_thread(import_module, "openclaw_service.web.app")
            self._app = self._app or module.create_app(self._site)
        await self._app(scope, receive, send)


class _Pool:
    """The open connections, oldest first. Past a limit, the oldest that is no use gives way."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._open: dict[_Connection, None] = {}
        self.stalled: dict[_Connection, int] = {}

    def admit(self, connection: "_Connection") -> bool:
        if len(self._open) >= self._most:
            if not (idle := next((each for each in self._open if each.is_idle), None)):
                return False
            self.drop(idle)
        self._open[connection] = None
        return True

    def stall(self, connection: "_Connection") -> None:
        unsent = connection.transport.get_write_buffer_size()
        self.stalled[connection] = max(STALLED_BYTES, COPIES * unsent)
        while len(self.stalled) > 1 and sum(self.stalled.values()) > MAX_UNSENT_BYTES:
            self.drop(next(iter(self.stalled)))

    def drop(self, connection: "_Connection") -> None:
        self.forget(connection)
        connection.transport.abort()

    def forget(self, connection: "_Connection") -> None:
        self._open.pop(connection, None)
        self.stalled.pop(connection, None)


class _Connection(HttpToolsProtocol):
    def __init__(self, pool: _Pool, **settings: Any) -> None:
        super().__init__(**settings)
        self._pool = pool
        self._unparsed_bytes = 0
        """What has come since the last piece of a body or the end of a head."""

    @property
    def is_idle(self) -> bool:
        """No request is being served, though the head of one may be on its way."""
        return self.cycle is None or self.cycle.response_complete

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if not self._pool.admit(self):
            self._refuse(503, "Too many connections are open. Try again.")

    def connection_lost(self, exc: Exception | None) -> None:
        self._pool.forget(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unparsed_bytes += len(data)
        super().data_received(data)
        self._check_head(self._unparsed_bytes)

    def on_headers_complete(self) -> None:
        self._unparsed_bytes = 0
        self._check_head(len(self.url) + sum(len(a) + len(b) for a, b in self.headers))
        if len(self.pipeline) >= MAX_PIPELINED:
            self._pool.drop(self)
        if self.transport.is_closing():
            raise ConnectionAbortedError  # Stops the parser.
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, "That is not an HTTP request.")

    def pause_writing(self) -> None:
        super().pause_writing()
        self._pool.stall(self)

    def resume_writing(self) -> None:
        self._pool.stalled.pop(self, None)
        super().resume_writing()

    def shutdown(self) -> None:
        super().shutdown()
        if self in self._pool.stalled:
            self._pool.drop(self)

    def _check_head(self, size: int) -> None:
        if size > MAX_HEAD_BYTES or len(self.headers or ()) > MAX_HEADERS:
            limits = f"{MAX_HEADERS} headers, and {MAX_HEAD_BYTES:,} bytes with its URL"
            self._refuse(431, f"A request may have {limits}.")

    def _refuse(self, status: int, error: str) -> None:
        if not self.transport.is_closing():
            answer = problem("", status, error, {"Connection": "close"})
            head = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode()]
            head += map(b": ".join, answer.raw_headers)
            self.transport.write(b"\r\n".join([*head, b"", answer.body]))
            self.transport.close()
