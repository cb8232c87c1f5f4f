"""Tidying that follows activity, in short turns on the writer. An idle gateway does none."""

import logging
from pathlib import Path

from openclaw_store.clock import HOUR, MINUTE, SECOND, Timer
from openclaw_store.engine.engine import Engine
from openclaw_store.engine.exclusive import in_thread, run_exclusively, upkeep_lock
from openclaw_store.errors import StoreError
from openclaw_store.store.connection import Connection, empty_log
from openclaw_store.store.search_index import add_to_index, load_due, terms_of
from openclaw_store.store.watch import WAL_SIZE_LIMIT
from openclaw_store.tasks import Tasks, import_off_loop
from openclaw_store.values.pairing import CODE_LIFETIME

log = logging.getLogger(__name__)

DELAY = 2 * SECOND
MAX_TEXTLESS_ROWS = 1000
"""Of rejected messages, and again of dropped history."""
BATCH = 1000
PAGE_SIZE = 4096
FIRST_PRUNE_AFTER = MINUTE
BETWEEN_PRUNES = 6 * HOUR

_SURPLUS = """
DELETE FROM messages WHERE id IN (
    SELECT id FROM messages WHERE text IS NULL AND status = '{}'
    ORDER BY id DESC LIMIT ?2 OFFSET ?1)
RETURNING id
"""
_EXPIRED_CODES = "DELETE FROM pairings WHERE approved_at IS NULL AND requested_at < ?"


class Housekeeper:
    def __init__(self, engine: Engine) -> None:
        self.blocked_wal_bytes = 0
        """How much of the write-ahead log a long reader keeps from being checkpointed."""
        self._engine = engine
        self._clock = engine.clock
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
                while await run_exclusively(self._engine, self._delete_surplus):
                    pass
                while await self._index_a_batch():
                    pass
                await run_exclusively(self._engine, self._checkpoint)
            except StoreError as error:
                log.debug("Housekeeping is put off: %s", error)
            if self.blocked_wal_bytes:
                self.schedule_round()

    async def _index_a_batch(self) -> bool:
        if not (due := await run_exclusively(self._engine, load_due)):
            return False
        terms = await in_thread(self._engine, lambda: terms_of(due))
        return await run_exclusively(self._engine, lambda db: add_to_index(db, due, terms))

    async def _delete_surplus(self, connection: Connection) -> bool:
        """Says whether more is left."""
        await connection.rows(_EXPIRED_CODES, self._clock.now() - CODE_LIFETIME)
        deleted = 0
        for status in ("rejected", "dropped"):
            deleted += len(await connection.rows(_SURPLUS.format(status), MAX_TEXTLESS_ROWS, BATCH))
        return deleted >= BATCH

    async def _checkpoint(self, connection: Connection) -> None:
        await connection.call(lambda _: connection.files.verify())
        [(_, frames, moved)] = await connection.rows("PRAGMA wal_checkpoint(PASSIVE)")
        oversized = frames * PAGE_SIZE > WAL_SIZE_LIMIT
        blocked = (frames - moved) * PAGE_SIZE if oversized else 0
        if blocked and not self.blocked_wal_bytes:
            log.warning("A long read keeps the write-ahead log growing. Close that query.")
        self.blocked_wal_bytes = blocked
        if oversized and not blocked:
            await connection.call(empty_log)
        await connection.call(lambda _: connection.files.record())


async def keep_pruning(engine: Engine, database: Path) -> None:
    """Apply the config's retention now and then. Rows grow old in an idle gateway too."""
    await engine.clock.sleep(FIRST_PRUNE_AFTER)
    while True:
        retention = engine.policies.config.retention
        if any(retention.model_dump().values()):
            try:
                pruning = await import_off_loop("openclaw_store.maintenance.pruning", engine.clock)
                log.debug("Retention: %s", await pruning.prune(engine, database, retention))
            except (StoreError, OSError) as error:
                log.warning("Retention is put off until its next round: %s", error)
        await engine.clock.sleep(BETWEEN_PRUNES)
