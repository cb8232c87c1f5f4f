"""What the presenter of a run needs from the gateway."""

import asyncio
from collections.abc import Coroutine, Sequence
from random import Random
from typing import Any, Protocol

from openclaw_store.channel import Channel
from openclaw_store.clock import Clock
from openclaw_store.config.policy import ReplyPolicy, RunPolicy
from openclaw_store.values.inbound import ChatType, File, Media, Route
from openclaw_store.values.reply import DraftKind, Reply


class FileStore(Protocol):
    async def save(self, file: File) -> Media: ...


class PresentedRun(Protocol):
    """A live run, as its presenter sees it."""

    route: Route
    chat_type: ChatType
    internal: bool
    mentioned: bool
    may_send: bool
    """False where `session.sendPolicy` denies it. Drafts and typing do not pass the outbox."""
    policy: RunPolicy
    reply_policy: ReplyPolicy
    channel: Channel
    clock: Clock
    random: Random

    @property
    def files(self) -> FileStore: ...

    @property
    def is_owner(self) -> bool:
        """Whether every message that the run has taken is an owner's."""

    @property
    def answering(self) -> Sequence[str | None]:
        """The platform ids of the messages that the run has taken, oldest first."""

    @property
    def has_replied(self) -> bool:
        """Whether some of this run's answer is in the outbox, from this attempt or one before."""

    @property
    def said(self) -> str:
        """The text that earlier attempts sent as blocks of a message that they did not finish."""

    def draft(self, kind: DraftKind) -> str | None:
        """The platform id of the run's temporary message, which an earlier attempt may have left.

        When the run ends, however it ends, the gateway turns the preview into the first chunk of
        the last replies or deletes it, and deletes the reasoning bubble after them.
        """

    def outbox_is_empty(self) -> bool: ...

    def spawn(self, request: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start a request to the platform that may outlast the run, but not the gateway."""

    def opened_draft(self, kind: DraftKind, platform_id: str) -> None:
        """Store a temporary message's id. If the run has ended meanwhile, it gets deleted."""

    def say(self, replies: Sequence[Reply], said: str) -> None:
        """Put blocks in the outbox, ahead of any later step. `said` is the model's text in them."""
