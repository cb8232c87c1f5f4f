"""What a channel needs to take webhooks: an endpoint, a handler, and a way to refuse a call."""

import asyncio
import hmac
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from openclaw_store import ConfigError
from openclaw_store.limits import MAX_JSON_DEPTH, nests_too_deep

if TYPE_CHECKING:
    from openclaw_service.channels.listener import Listener


class Endpoint(NamedTuple):
    port: int
    path: str
    host: str = "127.0.0.1"


class Rejected(Exception):
    """Raised by a handler to answer with an error status."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Call(NamedTuple):
    """One request. Authenticate it before asking for its `json`."""

    method: str
    headers: Mapping[str, str]
    query: Mapping[str, str]
    body: bytes

    def json(self) -> dict[str, Any]:
        too_deep = Rejected(400, f"the body is nested deeper than {MAX_JSON_DEPTH} levels")
        try:
            parsed = json.loads(self.body)
        except RecursionError:
            raise too_deep from None
        except ValueError:
            raise Rejected(400, "the body is not JSON") from None
        if not isinstance(parsed, dict):
            raise Rejected(400, "the body is not a JSON object")
        if nests_too_deep(parsed):
            raise too_deep
        return parsed


Handler = Callable[[Call], Awaitable[str | None]]
"""Returning answers 200, with that text. `StoreError` answers 503, `ValidationError` 400."""


class Webhooks:
    """The listeners: one for each host and port, open while a channel has a path on it."""

    def __init__(self) -> None:
        self._listeners: dict[tuple[str, int], Listener] = {}
        self._changing = asyncio.Lock()

    @asynccontextmanager
    async def mount(self, endpoint: Endpoint, owner: str, handler: Handler) -> AsyncIterator[None]:
        """Serve `endpoint` inside the block. `owner` is the account's place in the config."""
        from openclaw_service.channels.listener import Listener  # pollers never load aiohttp.web

        address = endpoint.host, endpoint.port
        path = endpoint.path
        async with self._changing:
            if address not in self._listeners:
                self._listeners[address] = await Listener.open(*address, owner)
            listener = self._listeners[address]
            if path in listener.mounts:
                raise ConfigError(
                    f"{owner} and {listener.mounts[path][0]} both take webhooks at {path} on "
                    f"port {endpoint.port}. Give one of them another path or port."
                )
            listener.mounts[path] = owner, handler
        try:
            yield
        finally:
            del listener.mounts[path]
            if not listener.mounts:
                await self._listeners.pop(address).close()


def require_match(given: str | None, expected: str, what: str) -> None:
    """Answer 401 unless a secret or signature is the expected one. Takes constant time."""
    if not hmac.compare_digest((given or "").encode(errors="replace"), expected.encode()):
        raise Rejected(401, f"wrong or missing {what}")


async def until_cancelled() -> None:
    await asyncio.Event().wait()
