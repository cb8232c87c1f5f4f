"""What the contract suite asks of a fake platform."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Literal, Protocol

from openclaw_store import Channel, Choice, File

Fault = Literal[
    "rate_limit", "unavailable", "refuse", "lose_answer", "lose_request", "server_error", "garble"
]
"""How a send goes wrong.

`rate_limit` asks for a wait of `RETRY_AFTER_SECONDS`, if the platform can. `unavailable` is an
error that the platform documents as not applied, `refuse` a final one. Two drop the connection
without a word: `lose_answer` after posting the message, `lose_request` before. The last two are
asked for only if the suite has `server_errors`: the message is posted, and the answer is a 504,
or a 200 with a page of HTML.
"""

RETRY_AFTER_SECONDS = 90

Kind = Literal[
    "document", "voice", "album", "forward", "link", "quotation", "reply_to_file", "long"
]
"""What a person can send besides plain text and a picture. `RichPlatform.send_as` explains each."""

LINK = "https://example.org/a_b"


@dataclass
class Shown:
    """One message of the bot's, as the people in the chat see it."""

    id: str
    conversation: str
    text: str = ""
    reply_to: str | None = None
    file: bytes | None = None
    buttons: list[Choice] = field(default_factory=list)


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


class RichPlatform(Platform, Protocol):
    """What a fake adds if the suite names any `kinds`, or the channel has `max_choices`."""

    async def send_as(self, kind: Kind, text: str, file: File) -> str:
        """The person sends this in the direct chat. Return the id of the last message.

        `document` and `voice` are the file, and `album` is the file twice. A `forward` is of
        someone else's text, a `link` has `LINK` behind the text, and a `quotation` is the text
        formatted as one. `reply_to_file` is a message with the text and file, and a reply to it.
        `long` is asked for with `say`: the platform's clients cut a paste at the text limit.
        """

    async def press(self, shown: Shown, button: Choice) -> str:
        """The person presses a button. Return an id for `redeliver` and `acknowledged`."""
