"""What the contract suite asks of a fake platform."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from openclaw_store import Channel, File

Fault = Literal["rate_limit", "unavailable", "refuse", "lose_answer", "lose_request"]
"""How a send goes wrong.

`rate_limit` asks for a wait of `RETRY_AFTER_SECONDS`, if the platform can. `unavailable` is an
error that the platform documents as not applied, `refuse` a final one. The last two drop the
connection without a word: `lose_answer` after posting the message, `lose_request` before.
"""

RETRY_AFTER_SECONDS = 90


@dataclass
class Shown:
    """One message of the bot's, as the people in the chat see it."""

    id: str
    conversation: str
    text: str = ""
    reply_to: str | None = None
    file: bytes | None = None


class Platform(Protocol):
    """A platform's server, with one person who has a direct chat and a group with the bot.

    Like the real one, it refuses wrong credentials and text that is too long, and it keeps
    offering a message until that is acknowledged, or keeps it in a history to catch up from.
    """

    @property
    def secrets(self) -> tuple[str, ...]:
        """The credentials, which must stay out of errors, logs and messages."""

    @property
    def shown(self) -> list[Shown]:
        """What the bot has posted and not deleted, oldest first."""

    def channel(self) -> Channel:
        """A new adapter that points at this fake, as after a restart."""

    async def say(
        self,
        text: str,
        *,
        group: bool = False,
        mention: bool = False,
        reply_to: str | None = None,
        file: File | None = None,
    ) -> str:
        """The person writes. Return the message's id without waiting for the adapter."""

    async def redeliver(self, platform_id: str) -> None:
        """Offer that message again, as the platform would after a lost acknowledgement."""

    def acknowledged(self, platform_id: str) -> bool:
        """Whether the adapter has acknowledged it. Not asked unless the suite `acknowledges`."""

    def spoil_next_send(self, fault: Fault) -> None: ...

    def unreachable(self) -> AbstractAsyncContextManager[None]:
        """Inside the block, no request gets through to the platform."""
