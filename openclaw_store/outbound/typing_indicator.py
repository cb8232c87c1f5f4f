"""The typing indicator of one run."""

import asyncio
from contextlib import suppress

from openclaw_store.clock import MINUTE, Millis, Timer
from openclaw_store.config.policy import TypingMode
from openclaw_store.outbound.presented_run import PresentedRun

_IDLE_LIMIT: Millis = 2 * MINUTE


def typing_mode(run: PresentedRun) -> TypingMode:
    policy = run.reply_policy
    if run.internal or not (run.channel.traits.typing and run.may_send):
        return "never"
    answer_expected = run.chat_type == "direct" or run.mentioned or policy.message_tool_only
    return policy.typing_mode or ("instant" if answer_expected else "message")


class TypingIndicator:
    def __init__(self, run: PresentedRun) -> None:
        self._run = run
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
            self._request = self._run.spawn(self._show())
        interval = self._run.reply_policy.typing_interval_ms
        self._timer = self._run.clock.call_later(interval, self._refresh)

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
        self._idle_for += self._run.reply_policy.typing_interval_ms
        if self._idle_for < _IDLE_LIMIT:
            self.start()
        else:
            self._paused = True

    async def _show(self) -> None:
        if self._closed:
            return
        run = self._run
        answering = run.answering
        with suppress(Exception):
            await run.channel.typing(run.route, answering[-1] if answering else None)
