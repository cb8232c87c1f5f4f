"""Keeping one channel running, and how well that goes."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from openclaw_store.channel import Channel, Receipt, Refused, RetryLater, Sent
from openclaw_store.clock import SECOND, Clock, Millis, backoff
from openclaw_store.values.cursor import Cursor
from openclaw_store.values.inbound import File, InboundMessage

log = logging.getLogger(__name__)

STEADY_AFTER = 10 * SECOND
"""A connection that fails sooner has proved nothing, so the wait before the next one grows."""
MAX_WARNINGS = 20


class ChannelHealth(NamedTuple):
    channel: str
    account: str
    state: Literal["starting", "connected", "degraded"]
    since: Millis
    cause: str | None = None
    warnings: tuple[str, ...] = ()
    """What the operator should know, although the channel works."""


@dataclass(slots=True)
class ChannelSupervisor:
    """Keeps one channel running, and is its `Inbox`."""

    channel: Channel
    clock: Clock
    cursors: Mapping[str, str]
    commit: Callable[[Sequence[InboundMessage], Sequence[Cursor]], Awaitable[Sequence[Receipt]]]
    on_report: Callable[[Channel, str, Sent | Refused | RetryLater], Awaitable[None]]
    find_file: Callable[[Channel, str, str], Awaitable[File | None]]
    health: ChannelHealth
    failures: int = 0
    _warnings: dict[str, str] = field(default_factory=dict)

    async def keep_running(self, explain: Callable[[Exception], str]) -> None:
        while True:
            try:
                return await self.channel.run(self)
            except Exception as error:
                cause = explain(error)
            _, _, state, since, *_ = self.health
            if state == "connected" and self.clock.now() - since >= STEADY_AFTER:
                self.failures = 0
            self.degraded(cause)
            self.failures += 1
            await self.clock.sleep(backoff(self.failures))

    async def receive(
        self, *messages: InboundMessage, cursors: Mapping[str, str] | None = None
    ) -> Sequence[Receipt]:
        account = self.channel.name, self.channel.account
        return await self.commit(messages, [Cursor(*account, *c) for c in (cursors or {}).items()])

    async def report(self, key: str, outcome: Sent | Refused | RetryLater) -> None:
        await self.on_report(self.channel, key, outcome)

    async def sent_file(self, conversation: str, key: str) -> File | None:
        return await self.find_file(self.channel, conversation, key)

    def connected(self) -> None:
        if self.health.state != "connected":
            log.info("%s (%s) is connected", *self.health[:2])
            now = self.clock.now()
            self.health = self.health._replace(state="connected", since=now, cause=None)

    def degraded(self, cause: str) -> None:
        if cause != self.health.cause:
            log.warning("%s (%s) is degraded: %s", *self.health[:2], cause)
        since = self.health.since if self.health.state == "degraded" else self.clock.now()
        self.health = self.health._replace(state="degraded", since=since, cause=cause)

    def warn(self, subject: str, warning: str | None) -> None:
        if warning is None:
            self._warnings.pop(subject, None)
        elif self._warnings.get(subject) != warning:
            log.warning("%s (%s): %s", *self.health[:2], warning)
            self._warnings[subject] = warning
        self.health = self.health._replace(warnings=tuple(self._warnings.values())[-MAX_WARNINGS:])
