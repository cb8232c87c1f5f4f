"""What the web app serves, and whom: the gateway, and the holders of its tokens."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from hmac import compare_digest
from typing import TYPE_CHECKING, NamedTuple

from openclaw_store import DEFAULT_ACCOUNT, Gateway
from openclaw_store.config import Role

if TYPE_CHECKING:
    from openclaw_service.mcp import McpTools

OWNER = "owner"
"""The name that goes with `gateway.auth.token`."""


class Caller(NamedTuple):
    """Whoever holds a request's token."""

    name: str
    role: Role
    token: bytes

    @property
    def account(self) -> str:
        """Its account on the local channel, which keeps a chat token's people and ids apart."""
        return self.name if self.role == "chat" else DEFAULT_ACCOUNT


@dataclass(slots=True)
class Site:
    gateway: Gateway
    token: str
    """The owner's. An edit of the config may replace it."""
    mcp: "McpTools | None" = None
    is_exposed: bool = False
    """Whether other hosts can connect."""
    streams: dict[asyncio.Timeout, Caller] = field(default_factory=dict)
    """The requests that may go on for long, each by the timeout that can end it."""

    # How many read at once. More would hold many megabytes, and starve the event loop.
    sql_turns: asyncio.Semaphore = field(default_factory=partial(asyncio.Semaphore, 3))
    page_turns: asyncio.Semaphore = field(default_factory=partial(asyncio.Semaphore, 4))
    stream_turns: asyncio.Semaphore = field(default_factory=partial(asyncio.Semaphore, 2))

    def caller(self, token: bytes) -> Caller | None:
        if compare_digest(token, self.token.encode()):
            return Caller(OWNER, "owner", token)
        for each in self.gateway.config.gateway.auth.tokens:
            if compare_digest(token, each.token.get_secret_value().strip().encode()):
                return Caller(each.name, each.role, token)
        return None

    def end_revoked_streams(self) -> None:
        """End what was opened with a token that has since gone, or changed its name or role."""
        for timeout, caller in self.streams.items():
            if self.caller(caller.token) != caller and not timeout.expired():
                timeout.reschedule(0)
