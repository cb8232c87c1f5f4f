"""An event loop with no threads and no real time, so that one seed always gives one history."""

import asyncio
import selectors

from openclaw_store.clock import SECOND, Clock
from openclaw_store.testing.clock import NEW_YEAR

MAX_PASSES = 100_000
"""A seed takes a few thousand."""


class _Skipping(selectors.SelectSelector):
    """Where the loop would sleep, time jumps to the next timer."""

    elapsed = 0.0
    passes = 0

    def select(self, timeout=None):
        if timeout is None:
            raise RuntimeError("every task waits, and no timer is set")
        self.passes += 1
        if self.passes % MAX_PASSES == 0:
            raise RuntimeError(f"the loop still spins at {self.elapsed:.3f} s")
        self.elapsed += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._skipping = _Skipping()
        super().__init__(self._skipping)

    def time(self):
        return self._skipping.elapsed

    def run_in_executor(self, executor, function, *arguments):
        async def here():
            return function(*arguments)

        return self.create_task(here())


class VirtualClock(Clock):
    """Timers follow the loop's time. The wall clock does too, unless `offset` is changed."""

    offset = NEW_YEAR

    def elapsed(self):
        return round(asyncio.get_running_loop().time() * SECOND)

    def now(self):
        return self.offset + self.elapsed()
