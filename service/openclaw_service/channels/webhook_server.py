"""One webhook port. It serves the paths that channels mounted, and nothing else."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from aiohttp import web
from aiohttp.http import HttpProcessingError
from pydantic import ValidationError

from openclaw_service.channels.http import BodyTooLarge, bounded_parts
from openclaw_service.channels.webhooks import Handler, Rejected, WebhookCall
from openclaw_store import ConfigError, StoreError

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 4_000_000  # WhatsApp's batches are the largest, at 3 MB
MAX_HELD_BYTES = 8 * MAX_BODY_BYTES
"""Of all the bodies on one port together. Anyone can send one, and never finish it."""
BODY_TIMEOUT_SECONDS = 30


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for a request that is not HTTP, and quotes it, secrets and all."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


log.addFilter(_is_our_fault)


class WebhookServer:
    """It listens for as long as any channel has a path on it."""

    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        self._mounts: dict[str, tuple[str, Handler]] = {}
        """For each path, its owner and its handler."""
        self._held_bytes = 0
        self._changing = asyncio.Lock()

    @asynccontextmanager
    async def mount(self, path: str, owner: str, handler: Handler) -> AsyncIterator[None]:
        async with self._changing:
            if path in self._mounts:
                raise ConfigError(
                    f"{owner} and {self._mounts[path][0]} both take webhooks at {path} on "
                    f"port {self._port}. Give one of them another path or port."
                )
            if not self._mounts:
                await self._listen(owner)
            self._mounts[path] = owner, handler
        try:
            yield
        finally:
            async with self._changing:
                del self._mounts[path]
                if not self._mounts:
                    await self._runner.cleanup()

    async def _listen(self, owner: str) -> None:
        # No access log: WhatsApp puts a secret in the query.
        server = web.Server(self._serve, logger=log, access_log=None, auto_decompress=False)
        self._runner = web.ServerRunner(server, shutdown_timeout=2)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, self._host, self._port).start()
        except OSError as error:
            await self._runner.cleanup()
            raise ConfigError(
                f"{owner} cannot take webhooks on {self._host}:{self._port}: {error.strerror}. "
                "Stop the program that holds the port, or set another webhook host or port."
            ) from None

    async def _serve(self, request: web.BaseRequest) -> web.Response:
        if request.path not in self._mounts:
            return web.Response(status=404)
        owner, handler = self._mounts[request.path]
        body = bytearray()
        try:
            await self._read(request, body)
            call = WebhookCall(request.method, request.headers, request.query, bytes(body))
            return web.Response(text=await handler(call))
        except Rejected as rejected:
            status, reason = rejected.status, str(rejected)
        except ValidationError:
            status, reason = 400, "the body is not what this platform sends"
        except StoreError:
            status, reason = 503, "nothing was stored; send it again"
        finally:
            self._held_bytes -= len(body)
        log.warning("%s answered a webhook with %d: %s", owner, status, reason)
        return web.Response(status=status, text=reason)

    async def _read(self, request: web.BaseRequest, body: bytearray) -> None:
        try:
            async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
                async for part in bounded_parts(request, MAX_BODY_BYTES):
                    if self._held_bytes + len(part) > MAX_HELD_BYTES:
                        raise Rejected(503, "too many large requests at once; send it again")
                    self._held_bytes += len(part)
                    body += part
        except BodyTooLarge as error:
            raise Rejected(413, f"the body is {error}") from None
        except (TimeoutError, ConnectionError):
            raise Rejected(408, "the body did not arrive") from None


_servers = WeakValueDictionary[tuple[str, int], WebhookServer]()


def server_at(host: str, port: int) -> WebhookServer:
    """A port is the whole process's, so every account that names it gets the same server."""
    return _servers.setdefault((host, port), WebhookServer(host, port))
