"""A clock that moves only when told to."""

import asyncio
import heapq
import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from openclaw_store.clock import Clock, Millis

NEW_YEAR: Millis = 1_798_804_800_000
"""2027-01-01T12:00:00Z, where a manual clock starts."""

_QUIET_PASSES = 24
"""Passes of the event loop with no busy work, after which no chain of wake-ups is left."""


@dataclass(order=True)
class _ManualTimer:
    at: Millis
    order: int
    callback: Callable[[], object] | None = field(compare=False)

    def cancel(self) -> None:
        self.callback = None


class ManualClock(Clock):
    """Time moves only in `advance`, which returns when everything that can happen has."""

    def __init__(self, start: Millis = NEW_YEAR) -> None:
        self._wall_offset = start
        self._elapsed = 0
        self._timers: list[_ManualTimer] = []
        self._order = itertools.count()
        self._busy = 0
        self._free = asyncio.Event()
        self._active = False
        self._watching_wall: set[asyncio.Event] = set()

    def now(self) -> Millis:
        return self._wall_offset + self._elapsed

    def elapsed(self) -> Millis:
        return self._elapsed

    def call_later(self, delay: Millis, callback: Callable[[], object]) -> _ManualTimer:
        timer = _ManualTimer(self._elapsed + max(0, delay), next(self._order), callback)
        heapq.heappush(self._timers, timer)
        self._active = True
        return timer

    async def wait_until(self, instant: Millis | None, woken: asyncio.Event) -> None:
        """One timer however long the wait, since `jump` wakes the waiter."""
        timer = None if instant is None else self.call_later(instant - self.now(), woken.set)
        self._watching_wall.add(woken)
        try:
            await woken.wait()
        finally:
            self._watching_wall.discard(woken)
            if timer:
                timer.cancel()

    @asynccontextmanager
    async def busy(self) -> AsyncIterator[None]:
        self._busy += 1
        self._free.clear()
        try:
            yield
        finally:
            self._busy -= 1
            self._active = True
            if not self._busy:
                self._free.set()

    async def advance(self, ms: Millis = 0) -> None:
        """Move on, stopping at each timer until the gateway is quiet again."""
        end = self._elapsed + ms
        await self._settle()
        while self._timers and self._timers[0].at <= end:
            timer = heapq.heappop(self._timers)
            if timer.callback:
                self._elapsed = timer.at
                timer.callback()
                await self._settle()
        self._elapsed = end

    def jump(self, ms: Millis) -> None:
        """Set the wall clock forward or back, as NTP might. Running timers are not affected."""
        self._wall_offset += ms
        for woken in self._watching_wall:
            woken.set()

    async def _settle(self) -> None:
        quiet = 0
        while quiet < _QUIET_PASSES:
            self._active = False
            await (self._free.wait() if self._busy else asyncio.sleep(0))
            quiet = 0 if self._active else quiet + 1
