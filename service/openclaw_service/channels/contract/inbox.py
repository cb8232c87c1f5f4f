"""Runs an adapter as the gateway would, and records what it hands over."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Self, TypeVar

from openclaw_store import (
    Channel,
    File,
    InboundMessage,
    Receipt,
    Refused,
    RetryLater,
    Sent,
    StoreError,
)
from openclaw_store.clock import Clock

T = TypeVar("T")

PATIENCE_SECONDS = 30
_TICK_SECONDS = 0.002


async def until(holds: Callable[[], T], what: str = "the condition") -> T:
    """Wait for something that crosses a real socket, where there is no event to wait on."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not (result := holds()):
                await asyncio.sleep(_TICK_SECONDS)
    except TimeoutError:
        raise AssertionError(f"gave up waiting for {what}") from None
    return result


class RecordingInbox:
    """An `Inbox` in memory, whose commits a test can hold up or fail."""

    channel: Channel

    def __init__(self, make_channel: Callable[[], Channel]) -> None:
        self.clock = Clock()
        self.cursors: dict[str, str] = {}
        self.offered: list[InboundMessage] = []
        """Every message that the adapter handed over, stored or not, duplicates included."""
        self.stored: list[InboundMessage] = []
        self.reports: list[tuple[str, Sent | Refused | RetryLater]] = []
        self.files: dict[tuple[str, str], File] = {}
        """What `sent_file` finds, by chat and key."""
        self.errors: list[Exception] = []
        """What `run` has raised."""
        self.warnings: dict[str, str | None] = {}
        self.cause: str | None = None
        """Why the channel has said that it is degraded."""
        self.is_connected = False
        self.commits_to_fail = 0
        self._make_channel = make_channel
        self._stored_at: dict[object, int] = {}
        self._held: asyncio.Event | None = None
        self._task: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.stop()

    async def receive(
        self, *messages: InboundMessage, cursors: Mapping[str, str] | None = None
    ) -> Sequence[Receipt]:
        self.offered += messages
        if messages and (held := self._held):
            await held.wait()
            raise StoreError("the gateway stopped before the commit")
        if messages and self.commits_to_fail:
            self.commits_to_fail -= 1
            raise StoreError("the disk is full")
        self.cursors |= cursors or {}
        return [self._store(message) for message in messages]

    def _store(self, message: InboundMessage) -> Receipt:
        key = message.bot_id, message.route, message.id, message.edited and message.text
        if not (duplicate := key in self._stored_at):
            self.stored.append(message)
            self._stored_at[key] = len(self.stored)
        return Receipt(self._stored_at[key], "agent:main:main", duplicate)

    async def report(self, key: str, outcome: Sent | Refused | RetryLater) -> None:
        self.reports.append((key, outcome))

    async def sent_file(self, conversation: str, key: str) -> File | None:
        return self.files.get((conversation, key))

    def connected(self) -> None:
        self.is_connected, self.cause = True, None

    def degraded(self, cause: str) -> None:
        self.is_connected, self.cause = False, cause

    def warn(self, subject: str, warning: str | None) -> None:
        self.warnings[subject] = warning

    def hold_commits(self) -> None:
        """No commit of a message ends from now on. `stop` fails those that wait."""
        self._held = asyncio.Event()

    async def start(self) -> None:
        """Run a new adapter, and wait until it is connected."""
        self.channel, self.is_connected = self._make_channel(), False
        self._task = asyncio.create_task(self._supervise())
        try:
            await until(lambda: self.is_connected, "the channel to connect")
        except AssertionError as error:
            await self.stop()
            raise error from (self.errors[-1] if self.errors else None)

    async def stop(self) -> None:
        if (task := self._task) is None:
            return
        self._task = None
        task.cancel()
        if self._held:
            self._held.set()
        with suppress(asyncio.CancelledError):
            await task
        await self.channel.close()
        self._held = None

    async def restart(self) -> None:
        await self.stop()
        await self.start()

    async def arrival(self, platform_id: str) -> InboundMessage:
        """Wait until the message with that id is stored."""

        def copies() -> list[InboundMessage]:
            return [message for message in self.stored if message.id == platform_id]

        return (await until(copies, f"message {platform_id} to be stored"))[-1]

    async def _supervise(self) -> None:
        while True:
            try:
                return await self.channel.run(self)
            except Exception as error:
                self.errors.append(error)
                self.is_connected = False
            await asyncio.sleep(5 * _TICK_SECONDS)
