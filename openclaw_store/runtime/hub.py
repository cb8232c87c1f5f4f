"""The gateway's channels: finding the one for a route, keeping each running, and their health."""

import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from openclaw_store.channel import (
    Channel,
    OutboundMessage,
    Receipt,
    Refused,
    RetryLater,
    SendOutcome,
    Sent,
    Traits,
)
from openclaw_store.clock import Clock, Millis, backoff
from openclaw_store.errors import ConfigError, NotFound
from openclaw_store.messages import (
    DEFAULT_ACCOUNT,
    LOCAL,
    Attachment,
    File,
    InboundMessage,
    Media,
    Route,
)
from openclaw_store.store.changes import Cursor
from openclaw_store.store.media import MediaFolder

log = logging.getLogger(__name__)


class ChannelHealth(NamedTuple):
    channel: str
    account: str
    state: Literal["starting", "connected", "degraded"]
    since: Millis
    cause: str | None = None


class LocalChannel(Channel):
    """Local clients read the outbox's rows, and upload straight to the media folder."""

    name = LOCAL
    traits = Traits(markup="markdown", text_limit=1 << 30, case_sensitive_ids=True)

    def __init__(self, files: MediaFolder) -> None:
        self._files = files

    async def send(self, message: OutboundMessage) -> SendOutcome:
        return Sent()

    async def download(self, attachment: Attachment) -> bytes:
        return (await self._files.read(Media(attachment.ref, attachment.mime))).content


class AbsentChannel(Channel):
    """Stands in for an account that has left the config. Its replies wait for it to return."""

    name = "absent"

    async def send(self, message: OutboundMessage) -> SendOutcome:
        route = message.route
        return RetryLater(f"{route.channel} account {route.account!r} is not configured")


class Hub:
    def __init__(self, channels: Iterable[Channel], files: MediaFolder) -> None:
        self.channels: dict[tuple[str, str], Channel] = {}
        for channel in channels:
            if channel.name == LOCAL or (channel.name, channel.account) in self.channels:
                raise ConfigError(
                    f"There is already a channel {channel.name!r} with the account "
                    f"{channel.account!r}. Give this one another name or account."
                )
            self.channels[channel.name, channel.account] = channel
        self._known = {(LOCAL, DEFAULT_ACCOUNT): LocalChannel(files), **self.channels}
        self._absent = AbsentChannel()

    def find(self, channel: str, account: str) -> Channel:
        return self._known.get((channel, account), self._absent)

    def traits_of(self, route: Route) -> Traits:
        return self.find(route.channel, route.account).traits

    def require(self, route: Route) -> None:
        if route[:2] not in self._known:
            known = ", ".join(f"{name} ({account})" for name, account in self._known)
            raise NotFound(f"No channel {route.channel} ({route.account}) runs here, only {known}.")


@dataclass(slots=True)
class Line:
    """Keeps one channel running, and is its `Inbox`."""

    channel: Channel
    clock: Clock
    cursors: Mapping[str, str]
    commit: Callable[[Sequence[InboundMessage], Sequence[Cursor]], Awaitable[Sequence[Receipt]]]
    on_report: Callable[[Channel, str, Sent | Refused], Awaitable[None]]
    find_file: Callable[[Channel, str, str], Awaitable[File | None]]
    health: ChannelHealth
    failures: int = 0

    async def keep_running(self, explain: Callable[[Exception], str]) -> None:
        while True:
            try:
                return await self.channel.run(self)
            except Exception as error:
                cause = explain(error)
            if cause != self.health.cause:
                log.warning("%s (%s) is degraded: %s", *self.health[:2], cause)
            since = self.health.since if self.failures else self.clock.now()
            self.health = self.health._replace(state="degraded", since=since, cause=cause)
            self.failures += 1
            await self.clock.sleep(backoff(self.failures))

    async def receive(
        self, *messages: InboundMessage, cursors: Mapping[str, str] | None = None
    ) -> Sequence[Receipt]:
        account = self.channel.name, self.channel.account
        return await self.commit(messages, [Cursor(*account, *c) for c in (cursors or {}).items()])

    async def report(self, key: str, outcome: Sent | Refused) -> None:
        await self.on_report(self.channel, key, outcome)

    async def sent_file(self, conversation: str, key: str) -> File | None:
        return await self.find_file(self.channel, conversation, key)

    def connected(self) -> None:
        if self.health.state != "connected":
            log.info("%s (%s) is connected", *self.health[:2])
            self.health = ChannelHealth(*self.health[:2], "connected", self.clock.now())
            self.failures = 0
