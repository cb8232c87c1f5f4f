"""Turns a Telegram update into an `InboundMessage`."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from openclaw_service.channels.events import described, is_near_limit
from openclaw_service.channels.telegram.content import (
    attachments_of,
    description_of,
    full_name,
    text_of,
)
from openclaw_service.channels.telegram.objects import Origin, Party, TelegramMessage, Update
from openclaw_store import Attachment, ChatType, InboundMessage, Quote, Sender
from openclaw_store.clock import SECOND

TEXT_LIMIT = 4096
GENERAL_TOPIC = "1"
DIRECT_TOPIC = "direct-"
"""Before a person's id, names their part of a channel's direct messages."""

_FORMER_ID = "former:"
"""A group that becomes a supergroup gets a new id. The cursors remember its old one."""
_CHAT_TYPES: dict[str | None, ChatType] = {"private": "direct", "channel": "channel"}
_HANDLE = re.compile(
    r"(?s:```.*?```)|`[^`\n]+`|(?<![\w/])(?P<command>/\w+)?@(?P<name>\w+)", re.ASCII
)
"""Code matches too, with no name: what stands in it calls nobody."""


class Addressing(NamedTuple):
    """Whom a text names, and what is left of it for the command parser."""

    text: str
    """As written, except that `/status@our_bot` has become `/status`."""
    us: bool = False
    others: bool = False
    commands_another_bot: bool = False
    without_us: str | None = None


def translate(
    raw: object, bot: Party, account: str, cursors: Mapping[str, str] | None = None
) -> InboundMessage | None:
    """None for what is not a person's message: a join, a pin, an unknown kind of update."""
    update = Update.model_validate(raw)
    press = update.callback_query
    if (message := press.message if press else update.new or update.edited) is None:
        return None
    place: dict[str, Any] = {
        "channel": "telegram",
        "account": account,
        "bot_id": str(bot.id),
        "conversation": str(message.chat.id),
        "former_conversation": (cursors or {}).get(f"{_FORMER_ID}{message.chat.id}"),
        "chat_type": _CHAT_TYPES.get(message.chat.type, "group"),
        "subject": message.chat.title,
        "thread": _topic(message),
        "thread_kind": "topic",
    }
    if press:
        sender, id = _sender(press.author), f"press-{press.id}"
        return InboundMessage(**place, id=id, sender=sender, choice=press.data, mentioned=True)
    text, attachments = text_of(message), attachments_of(message)
    if not text and not attachments:
        return None
    named = _addressing(text, bot) if "@" in text else Addressing(text)
    linked = {entity.user.id for entity in message.entities if entity.user}
    reply_to = _reply_target(message)
    answers_us = bool(reply_to and reply_to.sender and reply_to.sender.id == str(bot.id))
    return InboundMessage(
        **place,
        id=str(message.message_id),
        sender=_sender(message.author or message.chat),
        sent_at=message.date * SECOND,
        text=named.text,
        body_for_commands=named.without_us,
        mentioned=(named.us or answers_us or bot.id in linked) and not named.commands_another_bot,
        mentions_others=named.others or bool(linked - {bot.id}),
        from_self=message.author is not None and message.author.id == bot.id,
        edited=update.new is None,
        may_continue=is_near_limit(message.text, TEXT_LIMIT),
        attachments=attachments,
        album=message.media_group_id,
        reply_to=reply_to,
        forwarded=_origin(message.forward_origin) if message.forward_origin else None,
    )


def upgrades_in(updates: list[dict[str, Any]]) -> dict[str, str]:
    """The cursors to store. Telegram tells both chats, in either order."""
    cursors = {}
    for update in updates:
        match update.get("message"):
            case {"migrate_to_chat_id": int(new), "chat": {"id": int(old)}} | {
                "migrate_from_chat_id": int(old),
                "chat": {"id": int(new)},
            }:
                cursors[f"{_FORMER_ID}{new}"] = str(old)
    return cursors


def _addressing(text: str, bot: Party) -> Addressing:
    def is_ours(handle: re.Match[str]) -> bool:
        return (handle["name"] or "@").lower() == (bot.username or "").lower()

    handles = [handle for handle in _HANDLE.finditer(text) if handle["name"]]
    others = [handle for handle in handles if not is_ours(handle)]
    if any(handle["command"] and handle.start() == 0 for handle in others):
        return Addressing(text, others=True, commands_another_bot=True)
    if len(others) == len(handles):
        return Addressing(text, others=bool(others))
    text = _HANDLE.sub(lambda found: (is_ours(found) and found["command"]) or found[0], text)
    bare = _HANDLE.sub(lambda found: "" if is_ours(found) else found[0], text)
    return Addressing(text, us=True, others=bool(others), without_us=bare.strip())


def _topic(message: TelegramMessage) -> str | None:
    if message.direct_topic:
        return f"{DIRECT_TOPIC}{message.direct_topic}"
    # Outside a topic `message_thread_id` names a chain of replies, which a send cannot target.
    if message.is_topic_message and message.message_thread_id:
        return str(message.message_thread_id)
    return GENERAL_TOPIC if message.chat.is_forum else None


def _sender(party: Party) -> Sender:
    name = party.title or full_name(party.first_name, party.last_name)
    return Sender(id=str(party.id), name=name, username=party.username, is_bot=party.is_bot)


def _reply_target(message: TelegramMessage) -> Quote | None:
    quoted = message.quoted
    if external := message.external_reply:
        return _origin(
            external.origin, quoted or description_of(external), attachments_of(external)
        )
    if message.reply_to_story:
        return Quote(text=described("Story"))
    target = message.reply_to_message
    # Every message in a topic "replies" to the notice that opened it.
    if target is None or target.forum_topic_created is not None:
        return None
    whole = text_of(target)
    is_part = quoted and quoted != target.text
    return Quote(
        text=f"{quoted}\n{described('Quoted from', whole)}" if is_part else whole,
        attachments=attachments_of(target),
        id=str(target.message_id),
        sender=_sender(target.author or target.chat),
        sent_at=target.date * SECOND,
    )


def _origin(origin: Origin, text: str = "", files: tuple[Attachment, ...] = ()) -> Quote:
    hidden = origin.sender_user_name
    sender = _sender(origin.author) if origin.author else Sender(id="hidden", name=hidden)
    return Quote(text=text, sender=sender, sent_at=origin.date * SECOND, attachments=files)
