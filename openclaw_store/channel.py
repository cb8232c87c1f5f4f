"""The `Channel` protocol. A channel translates; the gateway decides, stores, chunks and retries."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from openclaw_store.clock import Clock, Millis
from openclaw_store.values.inbound import (
    DEFAULT_ACCOUNT,
    Attachment,
    Choice,
    File,
    InboundMessage,
    Route,
)


@dataclass(frozen=True, slots=True)
class Traits:
    """What a platform can take and do."""

    markup: str = "plain"
    """`plain`, `markdown`, or the name of the platform whose markup it is, such as `telegram`."""
    text_limit: int = 4000
    """The platform's cap, in UTF-16 units. The config's `textChunkLimit` can only lower it."""
    edits: bool = False
    """`edit` and `delete` work, so previews and draft bubbles are possible."""
    typing: bool = False
    case_sensitive_ids: bool = False
    max_choices: int = 0
    """How many buttons fit under a message. With more, the choices become a numbered list."""
    choice_label_limit: int = 0
    """The longest label that a button shows whole, in UTF-16 units."""


@dataclass(frozen=True, slots=True)
class OutboundMessage:
    """One request to a platform: a chunk of text, or a file."""

    route: Route
    text: str = ""
    """Readable as it is. Send it, with no markup, when `formatted` is None."""
    formatted: str | None = None
    """The same text in the channel's markup."""
    file: File | None = None
    voice: bool = False
    reply_to: str | None = None
    key: str = ""
    """The same at every attempt and unique to this chunk: 24 hex digits, for idempotent sends."""
    created_at: Millis = 0
    choices: tuple[Choice, ...] = ()
    """Buttons to show under the text, within the channel's `traits`."""


@dataclass(frozen=True, slots=True)
class Sent:
    platform_id: str | None = None


@dataclass(frozen=True, slots=True)
class RetryLater:
    """Certainly not sent, and worth another try."""

    reason: str
    after_ms: Millis | None = None
    account_wide: bool = False
    """Every chat would fare the same: the platform is out of reach, or refuses the account."""


@dataclass(frozen=True, slots=True)
class Refused:
    """Not sent, for good. With `bad_markup` the gateway tries once more as plain text."""

    reason: str
    bad_markup: bool = False


@dataclass(frozen=True, slots=True)
class Unknown:
    """The request may have taken effect: no answer came, or one that proves nothing."""

    reason: str
    server_error: bool = False
    """The answer was an error such as 500 or 504, which in an outage every send gets."""


SendOutcome = Sent | RetryLater | Refused | Unknown


@dataclass(frozen=True, slots=True)
class SafeToResend:
    """The platform's history lacks the message, or its idempotency key still holds."""


@dataclass(frozen=True, slots=True)
class CannotTell:
    """The platform answers, but has no way to say whether the message arrived."""


CheckOutcome = Sent | SafeToResend | CannotTell | RetryLater


class DownloadRefused(Exception):
    """The file will never come. Any other exception from `download` is retried."""


class Receipt(NamedTuple):
    """Proof that a message is on disk. For a duplicate, `id` is the first copy's."""

    id: int
    session_key: str
    duplicate: bool


class Inbox(Protocol):
    """A channel's side of the gateway."""

    @property
    def clock(self) -> Clock: ...

    @property
    def cursors(self) -> Mapping[str, str]:
        """What this account has stored through `receive`, across restarts."""

    async def receive(
        self, *messages: InboundMessage, cursors: Mapping[str, str] | None = None
    ) -> Sequence[Receipt]:
        """Commit the messages, in order, and the cursors, all or nothing. Acknowledge after this.

        The order between calls is that of their first `await`. Raises `StoreError` if the
        commit fails or the gateway is stopping.
        """

    async def report(self, key: str, outcome: Sent | Refused | RetryLater) -> None:
        """Record what the platform said later about the outbound message with that key.

        After `RetryLater` it is sent again, even if its send had seemed to succeed.
        """

    async def sent_file(self, conversation: str, key: str) -> File | None:
        """The file of that chat's outbound message with that key, while the gateway has it."""

    def connected(self) -> None:
        """The platform has answered: show the channel as healthy and forget its failures."""

    def degraded(self, cause: str) -> None:
        """Show the channel as degraded until the next `connected`, while `run` goes on."""

    def warn(self, subject: str, warning: str | None) -> None:
        """Show a line in `status` about something, such as one chat. None takes it back."""


class Channel(Protocol):
    """One account on one platform. Subclass it, set `name`, and write `run` and `send`."""

    name: str
    account: str = DEFAULT_ACCOUNT
    traits: Traits = Traits()

    async def run(self, inbox: Inbox) -> None:
        """Hand over messages until cancelled.

        If this raises, the gateway shows the cause and calls it again, with backoff. A channel
        that is fed from elsewhere, through `Gateway.receive`, need not write it.
        """
        inbox.connected()

    async def send(self, message: OutboundMessage) -> SendOutcome:
        """Make one attempt. It may be called while `run` is not. Raising counts as `Unknown`."""

    async def check(self, message: OutboundMessage) -> CheckOutcome:
        """Find out whether a send with an unknown outcome arrived.

        If you search by content, give the newest match: the gateway knows its earlier twins.
        """
        return CannotTell()

    async def edit(self, platform_id: str, message: OutboundMessage) -> SendOutcome:
        """Replace a sent message's text. Setting the same text again is a success."""
        return Refused(f"{self.name} cannot edit messages")

    async def delete(self, route: Route, platform_id: str) -> SendOutcome:
        return Refused(f"{self.name} cannot delete messages")

    async def typing(self, route: Route, answering: str | None) -> None:
        """Show that an answer to the message with that id is on its way. Failures are ignored."""
        return

    async def react(self, route: Route, platform_id: str, emoji: str) -> None:
        """Put an emoji on an inbound message. Failures are ignored."""
        return

    async def download(self, attachment: Attachment) -> bytes:
        raise DownloadRefused(f"{self.name} cannot download files")

    async def download_stream(self, attachment: Attachment) -> AsyncGenerator[bytes, None]:
        """The file in pieces. Write this in place of `download`, and no file is held whole."""
        yield await self.download(attachment)

    async def close(self) -> None:
        """Release connections. Called once, after the last send."""
        return
