"""What happens in the gateway, as it happens, for whoever listens."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from openclaw_store.errors import GatewayError
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.session import Message, Run, Transition
from openclaw_store.values.transcript import Entry

MAX_BACKLOG = 10_000


class Delta(NamedTuple):
    """A piece of the model's raw output. It is not stored; the entry that follows is."""

    session_key: str
    run_id: int
    kind: Literal["text", "reasoning", "visible", "restart"]
    """`visible` is text that the filters have passed. `restart` voids the pieces so far."""
    text: str = ""


FeedEvent = Message | Run | Entry | Transition | Delivery | Delta
"""All but a `Delta` are a row's new version, after its commit."""


class FellBehind(GatewayError):
    """A listener was too slow. What it missed is in the database."""


class Feed:
    def __init__(self) -> None:
        self.listeners: set[asyncio.Queue[FeedEvent | None]] = set()
        self.drafts: dict[tuple[str, int], list[str]] = {}
        """By session and run, the text since the last entry. A new listener is given it first."""

    def publish(self, events: Iterable[FeedEvent]) -> None:
        for event in events:
            for listener in self.listeners:
                if listener.qsize() <= MAX_BACKLOG:
                    listener.put_nowait(event)

    @contextmanager
    def follow(self) -> Iterator[AsyncIterator[FeedEvent]]:
        listener: asyncio.Queue[FeedEvent | None] = asyncio.Queue()
        for (session_key, run_id), pieces in self.drafts.items():
            if pieces:
                listener.put_nowait(Delta(session_key, run_id, "restart"))
                listener.put_nowait(Delta(session_key, run_id, "text", "".join(pieces)))
        self.listeners.add(listener)
        try:
            yield _drain(listener)
        finally:
            self.listeners.discard(listener)

    def close(self) -> None:
        for listener in self.listeners:
            listener.put_nowait(None)


async def _drain(listener: asyncio.Queue[FeedEvent | None]) -> AsyncIterator[FeedEvent]:
    while (event := await listener.get()) is not None:
        if listener.qsize() >= MAX_BACKLOG:  # Checked after the wait, in which it may have filled.
            raise FellBehind(f"Over {MAX_BACKLOG} events were waiting. Read the views to catch up.")
        yield event
