"""Direct use of the writing connection, which only maintenance may import."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from openclaw_store.engine.engine import Engine
from openclaw_store.engine.memory import Memory, SessionCache
from openclaw_store.engine.people import load_people
from openclaw_store.engine.request import Request, SessionEvent
from openclaw_store.engine.transaction import Transaction
from openclaw_store.machine.events import Event
from openclaw_store.store import loading, rows
from openclaw_store.store.connection import Connection
from openclaw_store.store.outbox import count_pending

T = TypeVar("T")

_PRESENT = "SELECT key FROM sessions WHERE key IN (SELECT value FROM json_each(?))"


def run_exclusively(
    engine: Engine, work: Callable[[Connection], Awaitable[T]]
) -> asyncio.Future[T]:
    """Run `work` between two commits. It may change only rows that the engine never holds."""
    return engine._writer.run_exclusively(work)


async def in_thread(engine: Engine, work: Callable[[], T]) -> T:
    async with engine.clock.busy():
        return await asyncio.to_thread(work)


def upkeep_lock(engine: Engine) -> asyncio.Lock:
    """Held by work that takes many turns on the writer, so that no two such interleave."""
    return engine._writer.upkeep_lock


def rewrite(
    engine: Engine, keys: Collection[str], work: Callable[["Rewrite"], Awaitable[T]]
) -> asyncio.Future[T]:
    """Run `work` as one transaction. If it raises, nothing has changed.

    It may change the rows of the sessions `keys`, and any that belong to no session. The engine
    then reads afresh what it holds of those.
    """

    async def exclusively(connection: Connection) -> T:
        cache, removals = engine._memory.sessions, engine._memory.people.removals
        memory = replace(engine._memory, sessions=SessionCache(), spending={}, prompts=set())
        change = Rewrite(connection, engine, memory)
        async with connection.transaction():
            result = await work(change)
            slots = change._tx.slots if change._tx else memory.slots
            at_work = [key for key in keys if key in slots.working]
            working = await loading.load_sessions(connection, at_work)
            people = await load_people(connection)
            present = await connection.rows(_PRESENT, json.dumps(list(keys)))
            cursors = await loading.load_all(connection, rows.CURSORS)
            counts = await loading.load_counts(connection) if change._tx else memory.counts
            unsent = await count_pending(connection) if change._tx else {}
        engine._memory = replace(memory, sessions=cache)
        if change._tx:
            change._tx.committed()
            memory.outbox.pending = sum(unsent.values())
        for key in keys:
            cache.discard(key)
        for session in working.values():
            cache.put(session, working=True)
        for key in set(keys).difference(key for (key,) in present):
            memory.staff_wanted.pop(key, None)
        engine._memory.people = people._replace(removals=removals + 1)
        engine._memory.counts = counts
        for remembered in engine._cursors.values():
            remembered.clear()
        engine._remember(cursors)
        return result

    return engine._writer.run_exclusively(exclusively)


@dataclass(slots=True)
class Rewrite:
    connection: Connection
    _engine: Engine
    _memory: Memory
    _tx: Transaction | None = None

    async def tell(
        self, events: Mapping[str, Event], deleted_replies: Collection[int] = ()
    ) -> None:
        """Step these sessions as they now are on disk. Once, and before any of them is deleted."""
        if self._tx:
            raise RuntimeError("a rewrite can tell the sessions only once")
        self._memory.people = await load_people(self.connection)
        requests = [_ForgetReplies(deleted_replies), *map(SessionEvent, events, events.values())]
        self._tx = await self._engine._work(self.connection, requests, self._memory)
        await self._tx.changes.write(self.connection)


@dataclass(slots=True)
class _ForgetReplies(Request[None]):
    ids: Collection[int]

    def apply(self, tx: Transaction) -> None:
        tx.outbox.forget(self.ids)
