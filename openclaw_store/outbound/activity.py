"""What a chat sees while the model writes: a draft message that is edited, and "typing…"."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress

from openclaw_store.channel import (
    OutboundMessage,
    Refused,
    RetryLater,
    SendOutcome,
    Sent,
    Unknown,
)
from openclaw_store.clock import MINUTE, SECOND, Millis, Timer
from openclaw_store.config.policy import TypingMode
from openclaw_store.outbound.markup import chunk
from openclaw_store.outbound.presented_run import PresentedRun
from openclaw_store.values.reply import DraftKind, Reply

_FIRST_DELAY: Millis = 500
"""An answer that is complete by then costs no extra request."""
_INTERVAL: Millis = SECOND
_WAIT_FOR_OPENING: Millis = 3 * SECOND
"""A draft that opens later than this is deleted."""
_WAIT_FOR_EDIT: Millis = MINUTE
"""Longer than a channel's own timeout, since a late edit would overwrite the answer."""
_IDLE_LIMIT: Millis = 2 * MINUTE


class DraftMessage:
    """A preview or a reasoning bubble. `content` is asked for it when a request can be made."""

    def __init__(self, run: PresentedRun, kind: DraftKind, content: Callable[[], Reply]) -> None:
        self._run = run
        self.kind: DraftKind = kind
        self._content = content
        self._platform_id = run.draft(kind)
        self._shown = ""
        self._plain = False
        self._stale = False
        self._closed = False
        self._limited_until: Millis = 0
        self._timer: Timer | None = None
        self._request: asyncio.Task[None] | None = None

    @property
    def pause_left(self) -> Millis:
        """Until the platform will take requests again, if it has asked for a pause."""
        return max(0, self._limited_until - self._run.clock.elapsed())

    @property
    def is_open(self) -> bool:
        """Whether it is in the chat, or on its way there."""
        return bool(self._platform_id or self._request)

    def touch(self) -> None:
        """The content may have changed."""
        if not self._stale:
            self._stale = True
            if self._timer is None and self._request is None:
                self._look_in(_FIRST_DELAY)

    def close(self) -> None:
        self._closed = True
        if self._timer:
            self._timer.cancel()

    async def settle(self) -> None:
        """Close, and wait for the request in flight."""
        self.close()
        if self._request:
            limit = _WAIT_FOR_EDIT if self._platform_id else _WAIT_FOR_OPENING
            with suppress(TimeoutError):
                async with self._run.clock.timeout(limit):
                    await asyncio.wait([self._request])

    def _look_in(self, delay: Millis) -> None:
        if not self._closed:
            self._timer = self._run.clock.call_later(delay, self._look)

    def _look(self) -> None:
        self._timer = None
        if not self._stale:
            return
        if self._platform_id is None and not self._run.outbox_is_empty():
            self._look_in(_INTERVAL)
            return
        self._stale = False
        if (message := self._message()) and (message.formatted or message.text) != self._shown:
            self._request = self._run.spawn(self._show(message))

    def _message(self) -> OutboundMessage | None:
        run, reply = self._run, self._content()
        traits = run.channel.traits
        # Only the first chunk is shown, and markup rarely takes three characters in four.
        text = reply.text[: 4 * traits.text_limit]
        if not (chunks := chunk(text, traits, run.reply_policy.chunking) if text else []):
            return None
        return OutboundMessage(
            run.route,
            chunks[0].text,
            None if self._plain else chunks[0].formatted,
            reply_to=reply.reply_to,
            key=secrets.token_hex(12),
            created_at=run.clock.now(),
        )

    async def _show(self, message: OutboundMessage) -> None:
        try:
            if self._platform_id:
                outcome = await self._run.channel.edit(self._platform_id, message)
            else:
                outcome = await self._open(message)
        except Exception as error:
            outcome = Unknown(type(error).__name__)
        self._request = None
        pause = _INTERVAL
        match outcome:
            case Sent() if self._platform_id:
                self._shown = message.formatted or message.text
            case RetryLater(after_ms=after_ms):
                self._stale, pause = True, max(pause, after_ms or 0)
                self._limited_until = self._run.clock.elapsed() + (after_ms or 0)
            case Refused(bad_markup=True) if not self._plain:
                self._stale = self._plain = True
            case Unknown() if self._platform_id:
                self._stale = True
            case _:
                self.close()
        self._look_in(pause)

    async def _open(self, message: OutboundMessage) -> SendOutcome:
        channel = self._run.channel
        outcome = await channel.send(message)
        if isinstance(outcome, Unknown) and isinstance(found := await channel.check(message), Sent):
            outcome = found
        if isinstance(outcome, Sent) and outcome.platform_id:
            self._platform_id = outcome.platform_id
            self._run.opened_draft(self.kind, outcome.platform_id)
        return outcome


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
