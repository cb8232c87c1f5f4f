"""A platform that lets the gateway in, and then drops it."""

from itertools import pairwise

from openclaw_store.clock import MINUTE, SECOND
from openclaw_store.testing import MemoryChannel


class Dropping(MemoryChannel):
    def __init__(self, *lifetimes):
        super().__init__()
        self.lifetimes = list(lifetimes)
        self.logins = []

    async def run(self, inbox):
        self.logins.append(inbox.clock.now())
        inbox.connected()
        if self.lifetimes:
            await inbox.clock.sleep(self.lifetimes.pop(0))
            raise ConnectionError("dropped")


async def test_logins_slow_down_until_a_connection_lasts(start):
    channel = Dropping(0, 0, 0, 0, MINUTE, 0)
    harness = await start(channels=[channel])

    await harness.clock.advance(5 * MINUTE)

    gaps = [(later - earlier) / SECOND for earlier, later in pairwise(channel.logins)]
    assert gaps == [0.5, 1, 2, 4, 60.5, 1]
    assert harness.gateway.health().problems == ()
