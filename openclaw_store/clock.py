"""Time, injected: every wait in the library goes through a `Clock`, so that tests never sleep."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import Protocol

Millis = int
"""A duration, or an instant counted from the Unix epoch."""

SECOND: Millis = 1000
MINUTE: Millis = 60 * SECOND
HOUR: Millis = 60 * MINUTE
DAY: Millis = 24 * HOUR


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock:
    """The real time. `openclaw_store.testing.ManualClock` is the other one."""

    def now(self) -> Millis:
        return time.time_ns() // 1_000_000

    def elapsed(self) -> Millis:
        """For measuring a duration: unlike `now`, it does not jump when the clock is set."""
        return time.monotonic_ns() // 1_000_000

    def call_later(self, delay: Millis, callback: Callable[[], object]) -> Timer:
        return asyncio.get_running_loop().call_later(delay / SECOND, callback)

    def busy(self) -> AbstractAsyncContextManager[None]:
        """Marks work done on another thread, which a manual clock must wait for."""
        return nullcontext()

    async def sleep(self, delay: Millis) -> None:
        woken = asyncio.Event()
        timer = self.call_later(delay, woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()

    async def wait_until(self, instant: Millis | None, woken: asyncio.Event) -> None:
        """Until the wall clock shows `instant`, or `woken` is set.

        Timers stand still while the host sleeps and ignore a clock that is set, so this looks at
        the time once a minute.
        """
        if instant is None:
            await woken.wait()
        while instant is not None and not woken.is_set() and (left := instant - self.now()) > 0:
            with suppress(TimeoutError):
                async with self.timeout(min(left, MINUTE)):
                    await woken.wait()

    @asynccontextmanager
    async def timeout(self, limit: Millis) -> AsyncIterator[None]:
        """Like `asyncio.timeout`, on this clock."""
        async with asyncio.timeout(None) as scope:
            timer = self.call_later(limit, lambda: scope.reschedule(0))
            try:
                yield
            finally:
                timer.cancel()


def backoff(failures: int, *, first: Millis = 500, longest: Millis = MINUTE) -> Millis:
    """How long to wait after that many failures in a row."""
    return min(longest, first << min(max(failures - 1, 0), 20))


def day_of(instant: Millis) -> str:
    """The date in UTC, by which usage is counted."""
    return _date_of(instant // DAY)


@lru_cache(maxsize=1)
def _date_of(days: int) -> str:
    return (date(1970, 1, 1) + timedelta(days)).isoformat()
