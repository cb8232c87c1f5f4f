"""Makes the requests that the outbox has marked as in flight, and commits what came of them."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from openclaw_store.channel import (
    CannotTell,
    Channel,
    CheckOutcome,
    OutboundMessage,
    Refused,
    RetryLater,
    SafeToResend,
    SendOutcome,
    Sent,
    Unknown,
)
from openclaw_store.clock import MINUTE, Millis, Timer
from openclaw_store.engine.engine import Commit, Engine
from openclaw_store.engine.sending import (
    CloseOutbox,
    InterruptDeliveries,
    ReportDelivery,
    SettleDelivery,
)
from openclaw_store.machine.effects import React
from openclaw_store.runtime.registry import ChannelRegistry
from openclaw_store.store.loading import load_deliveries
from openclaw_store.store.media import MediaFolder
from openclaw_store.store.outbox import load_sent_twins
from openclaw_store.tasks import Tasks
from openclaw_store.values.delivery import Delivery, id_in
from openclaw_store.values.inbound import File

log = logging.getLogger(__name__)

REQUEST_TIMEOUT = 5 * MINUTE


class OutboxSender:
    def __init__(
        self,
        engine: Engine,
        registry: ChannelRegistry,
        files: MediaFolder,
        explain: Callable[[Exception | str], str],
    ) -> None:
        self.tasks = Tasks()
        self._engine = engine
        self._registry = registry
        self._files = files
        self._explain = explain
        self._closing: Timer | None = None

    def start(self, commit: Commit) -> None:
        for effect in commit.effects:
            if isinstance(effect, Delivery):
                self.tasks.spawn(self._deliver(effect))
            elif isinstance(effect, React):
                self.tasks.spawn(self._react(effect))

    def wind_down(self, grace: Millis) -> None:
        """Start requests only for half of the grace period, so that the last of them can end."""
        self._closing = self._engine.clock.call_later(
            grace // 2, lambda: self._engine.submit(CloseOutbox())
        )

    def suspend(self) -> None:
        """Record that the requests which were left have been cancelled, not lost in a crash."""
        if self._closing:
            self._closing.cancel()
        self._engine.submit(InterruptDeliveries())

    async def report(
        self, channel: Channel, key: str, outcome: Sent | Refused | RetryLater
    ) -> None:
        if not isinstance(outcome, Sent):
            outcome = replace(outcome, reason=self._explain(outcome.reason))
        if row := await self._stored(channel, key):
            await self._engine.submit(ReportDelivery(row.id, outcome))

    async def sent_file(self, channel: Channel, conversation: str, key: str) -> File | None:
        row = await self._stored(channel, key)
        if row and row.media and row.route.conversation == conversation:
            with suppress(FileNotFoundError):
                return await self._files.read(row.media)
        return None

    async def _stored(self, channel: Channel, key: str) -> Delivery | None:
        number = id_in(key) or 0
        row = (await self._engine.read(lambda db: load_deliveries(db, [number]))).get(number)
        is_theirs = row and row.key == key and row.route[:2] == (channel.name, channel.account)
        return row if is_theirs else None

    async def _deliver(self, row: Delivery) -> None:
        outcome: SendOutcome | CheckOutcome
        try:
            async with self._engine.clock.timeout(REQUEST_TIMEOUT):
                outcome = await self._request(row)
        except Exception as error:
            outcome = Unknown(self._explain(error))
        if not isinstance(outcome, SendOutcome | CheckOutcome):
            outcome = Unknown(f"the channel returned {outcome!r}; return Sent() for a success")
        if isinstance(outcome, RetryLater | Refused | Unknown):
            outcome = replace(outcome, reason=self._explain(outcome.reason))
            if not row.failures:
                log.warning("Reply %d on %s: %s", row.id, row.route.channel, outcome.reason)
        await self._engine.submit(SettleDelivery(row, outcome))

    async def _request(self, row: Delivery) -> SendOutcome | CheckOutcome:
        channel = self._registry.find(row.route.channel, row.route.account)
        if row.action == "delete":
            return await channel.delete(row.route, row.platform_id or "")
        try:
            file = await self._files.read(row.media) if row.media else None
        except OSError as error:
            return Refused(f"the file to send cannot be read: {error}")
        message = OutboundMessage(
            row.route,
            row.text,
            row.formatted,
            file,
            row.voice,
            row.reply_to,
            row.key,
            row.created_at,
            row.buttons,
        )
        if row.in_doubt:
            found = await channel.check(message)
            return await self._unless_a_twin(row, found) if isinstance(found, Sent) else found
        if row.action == "edit":
            return await channel.edit(row.platform_id or "", message)
        return await channel.send(message)

    async def _unless_a_twin(self, row: Delivery, found: Sent) -> CheckOutcome:
        """A platform that is searched by content may have found an earlier row's message."""
        twins = await self._engine.read(lambda db: load_sent_twins(db, row))
        if None in twins:
            return CannotTell()
        return SafeToResend() if found.platform_id in twins else found

    async def _react(self, react: React) -> None:
        try:
            async with self._engine.clock.timeout(MINUTE):
                await self._registry.find(*react.route[:2]).react(*react)
        except Exception as error:
            log.debug("No reaction on %s: %s", react.route.channel, self._explain(error))
