"""The typing indicator of one run."""

import asyncio
from contextlib import suppress

from openclaw_store.clock import MINUTE, Millis, Timer
from openclaw_store.config.policy import TypingMode
from openclaw_store.outbound.stage import Stage

_IDLE_LIMIT: Millis = 2 * MINUTE


def typing_mode(stage: Stage) -> TypingMode:
    policy = stage.reply_policy
    if stage.internal or not (stage.channel.traits.typing and stage.may_send):
        return "never"
    answer_expected = stage.chat_type == "direct" or stage.mentioned or policy.message_tool_only
    return policy.typing_mode or ("instant" if answer_expected else "message")


class TypingIndicator:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._timer: Timer | None = None
        self._request: asyncio.Task[None] | None = None
        self._idle_for: Millis = 0
        self._paused = False
        self._closed = False

    def start(self) -> None:
        if self._closed:
            return
        self._paused = False
        if self._request is None or self._request.done():
            self._request = self._stage.spawn(self._show())
        interval = self._stage.reply_policy.typing_interval_ms
        self._timer = self._stage.clock.call_later(interval, self._refresh)

    def touch(self) -> None:
        """The run has made progress."""
        self._idle_for = 0
        if self._paused:
            self.start()

    def close(self) -> None:
        self._closed = True
        if self._timer:
            self._timer.cancel()

    def _refresh(self) -> None:
        self._idle_for += self._stage.reply_policy.typing_interval_ms
        if self._idle_for < _IDLE_LIMIT:
            self.start()
        else:
            self._paused = True

    async def _show(self) -> None:
        if self._closed:
            return
        stage = self._stage
        answering = stage.answering
        with suppress(Exception):
            await stage.channel.typing(stage.route, answering[-1] if answering else None)
