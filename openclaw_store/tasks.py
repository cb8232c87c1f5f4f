"""Background work with an owner, so that none outlives the gateway."""

import asyncio
import importlib
import logging
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from openclaw_store.clock import Clock, Millis, Timer

log = logging.getLogger(__name__)

Key = TypeVar("Key", bound=Hashable)


class Tasks:
    def __init__(self) -> None:
        self.running: set[asyncio.Task[None]] = set()
        self._closed = False

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.running.add(task)
        task.add_done_callback(self._forget)
        if self._closed:
            task.cancel()
        return task

    def cancel(self) -> None:
        """Cancel all of them, and any that are spawned later."""
        if self._closed:  # a second cancellation would cut their clean-up short
            return
        self._closed = True
        for task in self.running:
            task.cancel()

    async def close(self) -> None:
        self.cancel()
        if self.running:
            await asyncio.wait(self.running)

    def _forget(self, task: asyncio.Task[None]) -> None:
        self.running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("Background work failed", exc_info=error)


class Deadlines(Generic[Key]):
    """One deadline per key. The event loop sleeps until the earliest, and nothing polls."""

    def __init__(self, clock: Clock, on_due: Callable[[Key, Millis], object]) -> None:
        self._clock = clock
        self._on_due = on_due
        self._timers: dict[Key, tuple[Millis, Timer]] = {}

    def set(self, key: Key, due_at: Millis | None, since: Millis = 0) -> None:
        """`since` is when the deadline was worked out: the clock may have been set back after."""
        if old := self._timers.get(key):
            if old[0] == due_at:
                return
            self._timers.pop(key)[1].cancel()
        if due_at is not None:
            delay = max(0, due_at - max(since, self._clock.now()))
            self._timers[key] = due_at, self._clock.call_later(delay, lambda: self._ring(key))

    def clear(self) -> None:
        for key in list(self._timers):
            self.set(key, None)

    def _ring(self, key: Key) -> None:
        self._on_due(key, self._timers.pop(key)[0])


async def import_off_loop(name: str, clock: Clock) -> Any:
    """A module that most gateways never need, and that would stall every chat while it loads."""
    async with clock.busy():
        return await asyncio.to_thread(importlib.import_module, name)
