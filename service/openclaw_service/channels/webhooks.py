"""Taking webhooks: one request as a channel's handler sees it, and how the handler refuses it."""

import asyncio
import hmac
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple

from openclaw_store.limits import MAX_JSON_DEPTH, nests_too_deep

Endpoint = tuple[str, int, str]
"""A host, a port and a path."""


class Rejected(Exception):
    """Raised by a handler to answer with an error status."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class WebhookCall(NamedTuple):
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


Handler = Callable[[WebhookCall], Awaitable[str | None]]
"""Returning answers 200, with that text. `StoreError` answers 503, `ValidationError` 400."""


def require_match(given: str | None, expected: str, what: str) -> None:
    """Answer 401 unless a secret or signature is the expected one. Takes constant time."""
    if not hmac.compare_digest((given or "").encode(errors="replace"), expected.encode()):
        raise Rejected(401, f"wrong or missing {what}")


def serving(endpoint: Endpoint, owner: str, handler: Handler) -> AbstractAsyncContextManager[None]:
    """Serve `endpoint` inside the block. `owner` is the account's place in the config."""
    # Imported here, so that a gateway that only polls never loads aiohttp.web.
    from openclaw_service.channels.webhook_server import server_at

    host, port, path = endpoint
    return server_at(host, port).mount(path, owner, handler)


async def until_cancelled() -> None:
    await asyncio.Event().wait()
