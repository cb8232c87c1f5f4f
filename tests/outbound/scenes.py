"""Settings, tools and channels that the tests of replies share."""

import asyncio

from openclaw_store import File, ToolCall, ToolResult
from openclaw_store.testing import MemoryChannel

PREVIEW = {"channels": {"memory": {"streaming": {"mode": "partial"}}}}
LOOK = ToolCall("call-1", "look", '{"at": "the sky"}')
SPEAK = ToolCall("call-2", "speak")
CLIP = File(b"audio", "audio/ogg", "clip.ogg")


async def look(at: str) -> str:
    """Look at something."""
    if at == "the sun":
        raise ValueError("too bright")
    return f"{at} is blue"


async def speak() -> ToolResult:
    """Make a recording."""
    return ToolResult("recorded", files=[CLIP])


TOOLS = [look, speak]


def defaults(**settings):
    return {"agents": {"defaults": settings}}


def on_channel(**settings):
    return {"channels": {"memory": settings}}


def blocks(shortest=5, longest=30, **settings):
    """Block streaming that sends each paragraph as soon as it is complete."""
    usual = {
        "blockStreamingDefault": "on",
        "blockStreamingChunk": {"minChars": shortest, "maxChars": longest},
        "blockStreamingCoalesce": {"minChars": 1, "maxChars": 1},
    }
    return defaults(**usual | settings)


def ever_shown(harness):
    """The text of each send and edit."""
    return [message.text for kind, message in harness.channel.requests if kind != "check"]


class SlowChannel(MemoryChannel):
    """Holds the next send or edit back until the event from `stall` is set."""

    _stalled = None

    def stall(self):
        self._stalled = asyncio.Event()
        return self._stalled

    async def send(self, message):
        await self._wait()
        return await super().send(message)

    async def edit(self, platform_id, message):
        await self._wait()
        return await super().edit(platform_id, message)

    async def _wait(self):
        stalled, self._stalled = self._stalled, None
        if stalled:
            await stalled.wait()
