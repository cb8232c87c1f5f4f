"""What a channel hands to the gateway: a message, who wrote it and where."""

from typing import Annotated, Literal, NamedTuple

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from openclaw_store.clock import Millis

LOCAL = "local"
"""The channel of the HTTP API, `send`, the TUI and the Control UI."""

DEFAULT_ACCOUNT = "default"
UNTYPED = "application/octet-stream"

ChatType = Literal["direct", "group", "channel"]
GivenChatType = Annotated[ChatType, BeforeValidator(lambda v: "direct" if v == "dm" else v)]
"""Also takes OpenClaw's older name for a direct chat."""


def well_formed(text: str) -> str:
    """`text` with lone surrogates, which UTF-8 cannot carry, replaced by U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


Unicode = Annotated[str, BeforeValidator(lambda v: well_formed(v) if isinstance(v, str) else v)]


class Route(NamedTuple):
    """Where a message came from, and so where its reply goes."""

    channel: str
    account: str
    conversation: str
    thread: str | None = None


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True)


class Sender(_Frozen):
    id: Unicode
    name: Unicode | None = None
    username: Unicode | None = None
    tag: Unicode | None = None
    phone: Unicode | None = None
    roles: tuple[Unicode, ...] = ()
    is_bot: bool = False


class Attachment(_Frozen):
    """The platform's reference to a file. Only a run that takes the message downloads it."""

    ref: Unicode
    """Whatever the channel's `download` needs. It is stored, so it must hold no secret."""
    mime: Unicode = UNTYPED
    name: Unicode | None = None
    size: int | None = None
    voice: bool = False
    """A voice note, as opposed to an audio file."""
    transcribed: bool = False
    """What is said in it is in the message's text already."""
    earlier: bool = False
    """The gateway sets this on a file that is context: a quote's, or one from a group's history."""
    sender_id: Unicode | None = None
    """Whose such a file is, so that erasing them reaches it."""

    @property
    def is_picture(self) -> bool:
        """By what the platform says. The content decides once it is downloaded."""
        return self.mime.startswith("image/")

    @property
    def is_audio(self) -> bool:
        return self.voice or self.mime.startswith("audio/")


class Quote(_Frozen):
    """Someone's earlier words that a message carries along."""

    text: Unicode = ""
    id: Unicode | None = None
    sender: Sender | None = None
    sent_at: Millis | None = None
    attachments: tuple[Attachment, ...] = ()

    def completed_from(self, stored: "Quote") -> "Quote":
        """With what the platform left out. Its own text stands if it is no mere excerpt."""
        is_excerpt = stored.text.startswith(self.text.rstrip(".… "))
        # The stored files know that they were transcribed, and may be a whole album.
        knows_more = len(stored.attachments) > len(self.attachments) or any(
            file.transcribed for file in stored.attachments
        )
        return self.model_copy(
            update={
                "text": stored.text if is_excerpt else self.text,
                "sender": self.sender or stored.sender,
                "attachments": stored.attachments if knows_more else self.attachments,
            }
        )


class InboundMessage(_Frozen):
    """One message from a platform. Most channels set only the first six fields."""

    channel: str
    conversation: Unicode
    """The chat's id. In a thread or topic, the id of the chat that holds it."""
    text: Unicode = Field("", validation_alias=AliasChoices("text", "Body"))
    id: Unicode | None = None
    """The platform's id. A message without one is never taken for a duplicate."""
    sender: Sender | None = None
    """On the local channel, None is the owner."""
    chat_type: GivenChatType = "direct"

    account: str = DEFAULT_ACCOUNT
    agent: str | None = None
    """On the local channel, the agent to answer, in place of the bindings' choice."""
    bot_id: Unicode | None = None
    """Our own id on the platform. Dedupe goes by it, so renaming an account changes nothing."""
    thread: Unicode | None = None
    thread_kind: Literal["thread", "topic"] = "thread"
    guild: Unicode | None = None
    team: Unicode | None = None
    subject: Unicode | None = None
    sent_at: Millis | None = None

    mentioned: bool | None = None
    """A native mention of the bot, or a reply to it. None where the platform cannot tell."""
    mentions_others: bool = False
    from_self: bool = False
    edited: bool = False
    """This is a new text for the message with the same id."""
    choice: Unicode | None = None
    """The `Choice.id` of the button that was pressed. The gateway finds the label by it."""
    may_continue: bool = False
    """The text is as long as the platform allows, so it may be the first part of a paste."""
    former_conversation: Unicode | None = None
    """The id that this chat had before the platform gave it a new one. Set it on every message."""

    attachments: tuple[Attachment, ...] = ()
    album: Unicode | None = None
    reply_to: Quote | None = None
    forwarded: Quote | None = None
    thread_starter: Quote | None = None

    body_for_agent: Unicode | None = Field(None, validation_alias="BodyForAgent")
    body_for_commands: Unicode | None = Field(None, validation_alias="BodyForCommands")
    """The text without mentions of the bot or any wrapper, if that differs from `text`."""
    command_body: Unicode | None = Field(None, validation_alias="CommandBody")
    raw_body: Unicode | None = Field(None, validation_alias="RawBody")

    @property
    def route(self) -> Route:
        return Route(self.channel, self.account, self.conversation, self.thread)

    @property
    def is_from_chat_token(self) -> bool:
        """Whoever holds such a token can name any sender, so the name proves nothing."""
        return self.channel == LOCAL and self.account != DEFAULT_ACCOUNT

    @property
    def sender_id(self) -> str | None:
        return self.sender.id if self.sender else None


class Media(NamedTuple):
    """A stored file. `file` is its name in the media folder: a content hash and a suffix."""

    file: str
    mime: str
    name: str | None = None
    sender_id: str | None = None
    """Whose it is, if it came from an earlier message: a quote, or a group's history."""


class File(NamedTuple):
    """A file's content, on its way into or out of the media folder."""

    content: bytes
    mime: str
    name: str | None = None


class Choice(NamedTuple):
    """A button under a reply."""

    label: str
    id: str = ""
    """What a press carries back: at most 40 ASCII characters, which the gateway picks."""
