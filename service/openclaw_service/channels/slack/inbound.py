"""Turns a Slack message, from an event or from history, into an `InboundMessage`."""

import re
from decimal import Decimal
from typing import Annotated, Any, NamedTuple

from pydantic import AliasChoices, BaseModel, Field

from openclaw_service.channels.events import is_near_limit
from openclaw_service.channels.slack.tables import tables_in
from openclaw_store import Attachment, ChatType, InboundMessage, Quote, Sender
from openclaw_store.clock import SECOND, Millis

TEXT_LIMIT = 4000
TS_PATTERN = r"^[0-9]{1,12}\.[0-9]{1,6}$"
Ts = Annotated[str, Field(pattern=TS_PATTERN)]
"""A message's id within its chat, which is also its time in seconds."""

_SPOKEN = {None, "file_share", "thread_broadcast", "me_message", "bot_message"}
_ANY_COMMAND = "/openclaw"
"""Takes a command's name as its first word. Slack keeps some, such as `/status`, for itself."""
_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_USER = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")


class SlackFile(BaseModel):
    id: str
    name: str | None = None
    mimetype: str | None = None
    size: int | None = None
    subtype: str | None = None


class SlackAttachment(BaseModel):
    """Not a file: a shared message, a pasted table, a link's preview or an app's card."""

    is_share: bool = Field(False, validation_alias=AliasChoices("is_share", "is_msg_unfurl"))
    text: str = ""
    fallback: str = ""
    author_id: str | None = None
    author_name: str | None = None
    files: list[SlackFile] = []
    blocks: object = Field(None, validation_alias=AliasChoices("blocks", "message_blocks"))
    attachments: object = None


class SlackMessage(BaseModel):
    ts: Ts
    subtype: str | None = None
    user: str | None = None
    bot_id: str | None = None
    username: str | None = None
    text: str = ""
    thread_ts: Ts | None = None
    parent_user_id: str | None = None
    latest_reply: Ts | None = None
    files: list[SlackFile] = []
    attachments: list[SlackAttachment] = []
    blocks: object = None
    reply_users: list[str] = []
    """On a thread's root, up to five of those who have replied."""

    @property
    def shares(self) -> list[SlackAttachment]:
        return [card for card in self.attachments if card.is_share]

    @property
    def words(self) -> str:
        """Its own text and tables, in Slack's markup."""
        cards = [card for card in self.attachments if not card.is_share]
        tables = list(tables_in([self.blocks, *(card.blocks for card in cards)]))
        parts = (
            [self.text, *tables] if self.text or tables else [c.text or c.fallback for c in cards]
        )
        return "\n".join(filter(None, parts))

    @property
    def all_files(self) -> tuple[Attachment, ...]:
        shared = (file for share in self.shares for file in share.files)
        return tuple(map(_attachment, (*self.files, *shared)))

    @property
    def thread(self) -> str | None:
        """A thread's root is itself in the chat."""
        return self.thread_ts if self.thread_ts != self.ts else None

    @property
    def is_spoken(self) -> bool:
        """False for a notice, such as a join or a new topic."""
        return self.subtype in _SPOKEN and bool(self.user or self.bot_id)


class BotIdentity(BaseModel):
    """Who we are, from `auth.test`."""

    user_id: str
    user: str
    team_id: str
    bot_id: str | None = None

    def wrote(self, post: SlackMessage) -> bool:
        return post.user == self.user_id or (post.bot_id is not None and post.bot_id == self.bot_id)


class SlackChat(NamedTuple):
    id: str
    type: ChatType
    name: str | None = None


def translate(
    post: SlackMessage,
    *,
    account: str,
    bot: BotIdentity,
    chat: SlackChat,
    sender: Sender,
    starter: Quote | None,
    in_our_thread: bool,
    edited: bool,
) -> InboundMessage | None:
    source, files, shared = post.words, post.all_files, _shared(post.shares)
    if not (source or files or shared):
        return None
    named = set(_USER.findall(source))

    def with_us_as(name: str) -> str:
        return readable(_USER.sub(lambda m: name if m[1] == bot.user_id else m[0], source))

    return InboundMessage(
        **place_of(chat, bot, account),
        thread=post.thread,
        id=post.ts,
        sender=sender,
        sent_at=time_of(post.ts),
        text=with_us_as(f"@{bot.user}"),
        body_for_commands=with_us_as("").strip() if bot.user_id in named else None,
        mentioned=bot.user_id in named or in_our_thread or post.parent_user_id == bot.user_id,
        mentions_others=bool(named - {bot.user_id}),
        edited=edited,
        may_continue=is_near_limit(post.text, TEXT_LIMIT),
        attachments=files,
        forwarded=shared,
        thread_starter=starter,
    )


def read_interaction(payload: dict[str, Any]) -> tuple[str, str, dict[str, Any]] | None:
    """The chat, the user and the message's fields of a press or a slash command.

    Neither leaves a message in the chat's history.
    """
    match payload:
        case {
            "actions": [{"action_ts": at, "value": choice}, *_],
            "user": {"id": str(user)},
            "channel": {"id": str(chat)},
        }:
            thread = SlackMessage.model_validate(payload.get("message")).thread
            return chat, user, {"id": f"press-{user}-{at}", "thread": thread, "choice": choice}
        case {"command": command, "trigger_id": id, "channel_id": str(chat), "user_id": str(user)}:
            words = readable(str(payload.get("text", ""))).strip()
            text = f"{command} {words}".strip()
            if command == _ANY_COMMAND:
                text = f"/{words.removeprefix('/') or 'help'}"
            return chat, user, {"id": f"command-{id}", "text": text}
    return None


def place_of(chat: SlackChat, bot: BotIdentity, account: str) -> dict[str, Any]:
    """The fields of an `InboundMessage` that say where it was written."""
    return {
        "channel": "slack",
        "account": account,
        "bot_id": bot.user_id,
        "team": bot.team_id,
        "conversation": chat.id,
        "chat_type": chat.type,
        "subject": chat.name,
    }


def readable(text: str) -> str:
    """What the person typed. Tokens for people and channels stay, so a reply can use them."""
    text = _TOKEN.sub(_spelled_out, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def time_of(ts: str) -> Millis:
    return int(Decimal(ts) * SECOND)


def _spelled_out(token: re.Match[str]) -> str:
    target, label = token.groups()
    if target[0] in "@#":
        return token[0]
    if target[0] == "!":
        return label or f"@{target[1:]}"
    if label and label not in (target, target.partition(":")[2].removeprefix("//")):
        return f"[{label}]({target})"
    return label or target


def quote_of(post: SlackMessage, author: Sender) -> Quote:
    shared = _shared(post.shares) or Quote()
    text = f"{readable(post.words)}\n{shared.text}".strip()
    at = time_of(post.ts)
    return Quote(text=text, id=post.ts, sender=author, sent_at=at, attachments=post.all_files)


def _shared(shares: list[SlackAttachment]) -> Quote | None:
    if not shares:
        return None
    first = shares[0]
    author = Sender(id=first.author_id, name=first.author_name) if first.author_id else None
    parts = (part for s in shares for part in (s.text, *tables_in([s.blocks, s.attachments])))
    return Quote(text=readable("\n".join(filter(None, parts))), sender=author)


def _attachment(file: SlackFile) -> Attachment:
    mime = file.mimetype or "application/octet-stream"
    if is_voice := file.subtype == "slack_audio":  # which some clients declare as a video
        mime = mime.replace("video/", "audio/")
    return Attachment(ref=file.id, mime=mime, name=file.name, size=file.size, voice=is_voice)
