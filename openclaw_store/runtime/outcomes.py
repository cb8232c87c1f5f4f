"""Waiting for what becomes of a message."""

import asyncio
from collections import defaultdict
from typing import Any, NamedTuple, get_args

from openclaw_store.engine.engine import Commit, Engine
from openclaw_store.errors import NotFound, StoreError
from openclaw_store.store.connection import Connection
from openclaw_store.store.loading import load_results
from openclaw_store.values.session import Message, Outcome

_SETTLED = {*get_args(Outcome), "history"}


class MessageResult(NamedTuple):
    status: str
    """The message's final status, or `history` for one that only a later run can take."""
    reason: str | None
    reply: str
    """What the chat is told: stored by now, though perhaps not sent yet."""


class Outcomes:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._waiting: defaultdict[int, set[asyncio.Event]] = defaultdict(set)
        self._next_read: asyncio.Future[dict[int, list[Any]]] | None = None
        self._to_read: set[int] = set()

    async def wait(self, message_id: int) -> MessageResult:
        settled = asyncio.Event()
        self._waiting[message_id].add(settled)
        try:
            while (result := await self._read(message_id)).status not in _SETTLED:
                await settled.wait()
                settled.clear()
            return result
        except StoreError as error:
            raise StoreError(f"Message {message_id} is stored, but has no outcome yet.") from error
        finally:
            self._waiting[message_id].discard(settled)
            if not self._waiting[message_id]:
                del self._waiting[message_id]

    def notice(self, commit: Commit) -> None:
        if self._waiting:
            for message in commit.records[Message].values():
                if message.status in _SETTLED:
                    self._wake(message.id)

    def close(self) -> None:
        for message_id in self._waiting:
            self._wake(message_id)

    async def _read(self, message_id: int) -> MessageResult:
        """All who ask between two commits share one query."""
        if self._next_read is None or self._next_read.done():
            self._next_read = self._engine.read(self._load)
        self._to_read.add(message_id)
        if (found := (await asyncio.shield(self._next_read)).get(message_id)) is None:
            raise NotFound(f"There is no message {message_id}.")
        return MessageResult(*found)

    async def _load(self, connection: Connection) -> dict[int, list[Any]]:
        ids, self._to_read, self._next_read = self._to_read, set(), None
        return await load_results(connection, ids)

    def _wake(self, message_id: int) -> None:
        for settled in self._waiting.get(message_id, ()):
            settled.set()
