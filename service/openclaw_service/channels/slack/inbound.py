"""Turns a Slack message, from an event or from history, into an `InboundMessage`."""

import re
from decimal import Decimal
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from openclaw_store import Attachment, ChatType, InboundMessage, Quote, Sender
from openclaw_store.clock import SECOND, Millis

TS_PATTERN = r"^[0-9]{1,12}\.[0-9]{1,6}$"
Ts = Annotated[str, Field(pattern=TS_PATTERN)]
"""A message's id within its chat, which is also its time in seconds."""

_SPOKEN = {None, "file_share", "thread_broadcast", "me_message", "bot_message"}
_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_USER = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")


class SlackFile(BaseModel):
    id: str
    name: str | None = None
    mimetype: str | None = None
    size: int | None = None


class SlackAttachment(BaseModel):
    """What Slack calls an attachment: a shared message, a link's preview or an app's card."""

    is_share: bool = False
    text: str = ""
    fallback: str = ""
    author_id: str | None = None
    author_name: str | None = None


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
    edited: bool,
) -> InboundMessage | None:
    shared = next((card for card in post.attachments if card.is_share), None)
    cards = [card.text or card.fallback for card in post.attachments if not card.is_share]
    source = post.text or "\n".join(cards)
    if not (source or post.files or shared):
        return None
    named = set(_USER.findall(source))

    def with_us_as(name: str) -> str:
        return readable(_USER.sub(lambda m: name if m[1] == bot.user_id else m[0], source))

    return InboundMessage(
        channel="slack",
        account=account,
        bot_id=bot.user_id,
        team=bot.team_id,
        conversation=chat.id,
        chat_type=chat.type,
        subject=chat.name,
        thread=post.thread,
        id=post.ts,
        sender=sender,
        sent_at=time_of(post.ts),
        text=with_us_as(f"@{bot.user}"),
        body_for_commands=with_us_as("").strip() if bot.user_id in named else None,
        mentioned=bot.user_id in named or post.parent_user_id == bot.user_id,
        mentions_others=bool(named - {bot.user_id}),
        edited=edited,
        attachments=tuple(map(_attachment, post.files)),
        forwarded=_shared(shared) if shared else None,
        thread_starter=starter,
    )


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


def _shared(card: SlackAttachment) -> Quote:
    author = Sender(id=card.author_id, name=card.author_name) if card.author_id else None
    return Quote(text=readable(card.text), sender=author)


def _attachment(file: SlackFile) -> Attachment:
    mime = file.mimetype or "application/octet-stream"
    return Attachment(ref=file.id, mime=mime, name=file.name, size=file.size)
