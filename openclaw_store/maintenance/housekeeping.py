"""Tidying that follows activity, in short turns on the writer. An idle gateway does none."""

import logging

from sqlalchemy import select

from openclaw_store.clock import SECOND, Timer
from openclaw_store.engine.engine import Engine
from openclaw_store.engine.exclusive import run_exclusively, upkeep_lock
from openclaw_store.errors import StoreError
from openclaw_store.store.connection import Connection
from openclaw_store.store.search_index import index_new_entries
from openclaw_store.store.tables import messages, pairings
from openclaw_store.store.watch import WAL_SIZE_LIMIT
from openclaw_store.tasks import Tasks
from openclaw_store.values.pairing import CODE_LIFETIME

log = logging.getLogger(__name__)

DELAY = 2 * SECOND
MAX_TEXTLESS_ROWS = 1000
"""Of rejected messages, and again of dropped history."""
BATCH = 1000
PAGE_SIZE = 4096


class Housekeeper:
    def __init__(self, engine: Engine) -> None:
        self.blocked_wal_bytes = 0
        """How much of the write-ahead log a long reader keeps from being checkpointed."""
        self._engine = engine
        self._clock = engine.clock
        self._chores = (
            self._cap_textless,
            self._expire_pairings,
            index_new_entries,
            self._checkpoint,
        )
        """Each does a short batch of work, and returns whether more is left."""
        self._timer: Timer | None = None
        self._tasks = Tasks()

    def schedule_round(self) -> None:
        if self._timer is None:
            self._timer = self._clock.call_later(DELAY, lambda: self._tasks.spawn(self._round()))

    async def close(self) -> None:
        await self._tasks.close()
        if self._timer:
            self._timer.cancel()

    async def _round(self) -> None:
        async with upkeep_lock(self._engine):
            self._timer = None
            try:
                for chore in self._chores:
                    while await run_exclusively(self._engine, chore):
                        pass
            except StoreError as error:
                log.debug("Housekeeping is put off: %s", error)
            if self.blocked_wal_bytes:
                self.schedule_round()

    async def _cap_textless(self, connection: Connection) -> bool:
        deleted = 0
        for status in ("rejected", "dropped"):
            textless = select(messages.c.id).where(
                messages.c.text.is_(None), messages.c.status == status
            )
            surplus = textless.order_by(messages.c.id.desc()).offset(MAX_TEXTLESS_ROWS).limit(BATCH)
            delete = messages.delete().where(messages.c.id.in_(surplus))
            deleted += (await connection.core.execute(delete)).rowcount
        return deleted >= BATCH

    async def _expire_pairings(self, connection: Connection) -> bool:
        too_old = pairings.c.requested_at < self._clock.now() - CODE_LIFETIME
        await connection.core.execute(
            pairings.delete().where(pairings.c.approved_at.is_(None), too_old)
        )
        return False

    async def _checkpoint(self, connection: Connection) -> bool:
        [(_, frames, moved)] = await connection.rows("PRAGMA wal_checkpoint(PASSIVE)")
        oversized = frames * PAGE_SIZE > WAL_SIZE_LIMIT
        blocked = (frames - moved) * PAGE_SIZE if oversized else 0
        if blocked and not self.blocked_wal_bytes:
            log.warning("A long read keeps the write-ahead log growing. Close that query.")
        self.blocked_wal_bytes = blocked
        if oversized and not blocked:
            await connection.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        return False
