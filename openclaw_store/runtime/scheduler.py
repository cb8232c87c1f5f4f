"""Sleeps until the earliest schedule is due, and has the engine fire it. Nothing polls."""

import asyncio
import logging

from openclaw_store.clock import backoff
from openclaw_store.engine.engine import Commit, Engine
from openclaw_store.engine.schedules import FireSchedules, SyncHeartbeats
from openclaw_store.store.schedules import Outlook, load_outlook
from openclaw_store.values.schedule import Schedule

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, engine: Engine) -> None:
        self.outlook = Outlook()
        self._engine = engine
        self._changed = asyncio.Event()

    def notice(self, commit: Commit) -> None:
        if commit.records.get(Schedule):
            self._changed.set()

    def follow_config(self) -> None:
        self._engine.submit(SyncHeartbeats())

    async def run(self) -> None:
        self.follow_config()
        failures = 0
        while True:
            try:
                await self._fire_or_wait()
                failures = 0
            except Exception as error:
                failures += 1
                log.warning("Schedules are put off, and will be tried again: %s", error)
                await self._engine.clock.sleep(backoff(failures))

    async def _fire_or_wait(self) -> None:
        self._changed.clear()
        self.outlook = await self._engine.read(load_outlook)
        due_at, now = self.outlook.next_at, self._engine.clock.now()
        if due_at is not None and due_at <= now:
            await self._engine.submit(FireSchedules(now))
        else:
            await self._engine.clock.wait_until(due_at, self._changed)
