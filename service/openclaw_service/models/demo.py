"""`demo/echo`: a stand-in that needs no key, slow enough to be interrupted by hand."""

import math
from collections.abc import AsyncGenerator
from itertools import takewhile

from openclaw_store import ModelEvent, ModelRequest, Text
from openclaw_store.clock import Clock, Millis

_INTRODUCTION = (
    "I am demo/echo, a stand-in that repeats you slowly. "
    "For a real model, run `openclaw-store init`. You said:"
)
_MAX_ECHO_CHARS = 4000
_PIECES = 30
_PAUSE: Millis = 100


class DemoModel:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        unanswered = list(takewhile(lambda entry: entry.role == "user", reversed(request.entries)))
        # A document's text follows a form feed.
        words = "\n".join(entry.content.partition("\f")[0] for entry in reversed(unanswered))
        if len(words) > _MAX_ECHO_CHARS:
            words = f"…{words[-_MAX_ECHO_CHARS:]}"
        text = f"{_INTRODUCTION}\n\n{words}"
        size = math.ceil(len(text) / _PIECES)
        for start in range(0, len(text), size):
            await self._clock.sleep(_PAUSE)
            yield Text(text[start : start + size])
