"""A reply on its way to the outbox: as it is written, addressed and chunked."""

from typing import Literal, NamedTuple

from openclaw_store.clock import Millis
from openclaw_store.values.inbound import ChatType, Choice, Media, Route

ReplyKind = Literal["answer", "reasoning", "tool", "notice", "command", "staff"]
"""A `staff` reply tells owners or staff about another chat."""
DraftKind = Literal["preview", "reasoning"]


class Chunk(NamedTuple):
    text: str
    """Readable with no markup, and within the limit."""
    formatted: str | None = None
    """In the channel's markup; None where `text` says it all."""


class Reply(NamedTuple):
    kind: ReplyKind
    text: str = ""
    """Markdown, with any prefix in place."""
    media: tuple[Media, ...] = ()
    verbatim: bool = False
    """The text is not Markdown: show it exactly."""
    voice: bool = False
    reply_to: str | None = None
    thread_every_chunk: bool = False
    """Otherwise only the first chunk refers to `reply_to`."""
    delay_ms: Millis = 0
    """From when it is stored. An instant would be wrong if the clock were set before then."""
    in_place: bool = True
    """It may overwrite a preview. Otherwise it is a new message, and the preview is deleted."""
    chunks: tuple[Chunk, ...] = ()
    """The text as the channel gets it, if that was worked out ahead of the commit."""
    choices: tuple[Choice, ...] = ()
    """Buttons under the text, or a numbered list where the channel has no room for them."""


class Post(NamedTuple):
    """A reply with its address, for the outbox."""

    reply: Reply
    route: Route
    chat_type: ChatType
    agent_id: str
    session_key: str
    run_id: int | None = None
    message_id: int | None = None
    """The message that this answers, where no run does."""
    replaces: str | None = None
    """The platform id of a preview, which the first chunk overwrites."""


class DeleteDraft(NamedTuple):
    """A temporary message to delete, after all that is in the outbox before it."""

    route: Route
    platform_id: str
    session_key: str
