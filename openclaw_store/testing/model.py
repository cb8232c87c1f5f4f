"""A model that says what a test tells it to."""

import asyncio
import inspect
import itertools
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from openclaw_store.agent.model import ModelEvent, ModelRequest, Text
from openclaw_store.clock import Clock

Beat = str | ModelEvent | Exception | asyncio.Event | int
"""Text, an event to yield, an error to raise, an event to wait for, or milliseconds to pause."""


class ScriptedModel:
    """Plays the answers given to `will`, in order; after those, `re: ` and what it was asked."""

    def __init__(self, clock: Clock) -> None:
        self.requests: list[ModelRequest] = []
        self.script: Callable[[ModelRequest], Sequence[Beat] | Awaitable[Sequence[Beat]]] = (
            lambda request: ["re: " + " + ".join(unanswered(request))]
        )
        """Answers whenever nothing is lined up."""
        self._clock = clock
        self._lined_up: deque[Sequence[Beat] | asyncio.Event] = deque()

    @property
    def prompts(self) -> list[list[str]]:
        """For each call, the words of the user entries that it had to answer."""
        return [unanswered(request) for request in self.requests]

    def will(self, *beats: Beat) -> None:
        """Line up the answer to one call."""
        self._lined_up.append(beats)

    def hold(self) -> asyncio.Event:
        """Line up a call that gives the script's answer only once the returned event is set."""
        self._lined_up.append(release := asyncio.Event())
        return release

    async def stream(self, request: ModelRequest) -> AsyncIterator[ModelEvent]:
        self.requests.append(request)
        beats = self._lined_up.popleft() if self._lined_up else None
        if isinstance(beats, asyncio.Event):
            await beats.wait()
        if not isinstance(beats, Sequence):
            scripted = self.script(request)
            beats = await scripted if inspect.isawaitable(scripted) else scripted
        for beat in beats:
            if isinstance(beat, Exception):
                raise beat
            if isinstance(beat, asyncio.Event):
                await beat.wait()
            elif isinstance(beat, int):
                await self._clock.sleep(beat)
            else:
                yield Text(beat) if isinstance(beat, str) else beat


def unanswered(request: ModelRequest) -> list[str]:
    """What people wrote since the last assistant entry that called no tool."""
    recent = itertools.takewhile(
        lambda entry: entry.role != "assistant" or entry.tool_calls, reversed(request.entries)
    )
    return [entry.content for entry in recent if entry.role == "user"][::-1]
