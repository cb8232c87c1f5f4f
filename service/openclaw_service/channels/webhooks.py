"""The ports that take webhooks, and the paths that channels mount on them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

from openclaw_service.channels.webhook_calls import Handler
from openclaw_store import ConfigError

if TYPE_CHECKING:
    from openclaw_service.channels.webhook_server import WebhookServer


class WebhookEndpoint(NamedTuple):
    port: int
    path: str
    host: str = "127.0.0.1"


class Webhooks:
    """The servers: one for each host and port, open while a channel has a path on it."""

    def __init__(self) -> None:
        self._servers: dict[tuple[str, int], WebhookServer] = {}
        self._changing = asyncio.Lock()

    @asynccontextmanager
    async def mount(
        self, endpoint: WebhookEndpoint, owner: str, handler: Handler
    ) -> AsyncIterator[None]:
        """Serve `endpoint` inside the block. `owner` is the account's place in the config."""
        # Imported here, so that a gateway that only polls never loads aiohttp.web.
        from openclaw_service.channels.webhook_server import WebhookServer

        address = endpoint.host, endpoint.port
        path = endpoint.path
        async with self._changing:
            if address not in self._servers:
                self._servers[address] = await WebhookServer.open(*address, owner)
            server = self._servers[address]
            if path in server.mounts:
                raise ConfigError(
                    f"{owner} and {server.mounts[path][0]} both take webhooks at {path} on "
                    f"port {endpoint.port}. Give one of them another path or port."
                )
            server.mounts[path] = owner, handler
        try:
            yield
        finally:
            del server.mounts[path]
            if not server.mounts:
                await self._servers.pop(address).close()


async def until_cancelled() -> None:
    await asyncio.Event().wait()
