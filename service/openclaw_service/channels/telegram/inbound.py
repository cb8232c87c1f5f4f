"""Turns a Telegram update into an `InboundMessage`."""

import logging
import re
from typing import NamedTuple

from openclaw_service.channels.events import described
from openclaw_service.channels.telegram.objects import (
    Origin,
    Party,
    TelegramFile,
    TelegramMessage,
    Update,
)
from openclaw_store import Attachment, ChatType, InboundMessage, Quote, Sender
from openclaw_store.clock import SECOND

log = logging.getLogger(__name__)

GENERAL_TOPIC = "1"
DIRECT_TOPIC = "direct-"
"""Before a person's id, names their part of a channel's direct messages."""

_CHAT_TYPES: dict[str | None, ChatType] = {"private": "direct", "channel": "channel"}
_HANDLE = re.compile(r"(?<![\w/])(?P<command>/\w+)?@(?P<name>\w+)", re.ASCII)
_RICH_TEXT_FIELDS = ("text", "alternative_text", "expression", "summary", "caption")
_RICH_BLOCK_FIELDS = ("blocks", "items", "cells")


class Addressing(NamedTuple):
    """Whom a text names, and what is left of it for the command parser."""

    text: str
    """As written, except that `/status@our_bot` has become `/status`."""
    us: bool = False
    others: bool = False
    commands_another_bot: bool = False
    without_us: str | None = None


def translate(raw: object, bot: Party, account: str) -> InboundMessage | None:
    """None for what is not a person's message: a join, a pin, an unknown kind of update."""
    update = Update.model_validate(raw)
    message = update.new or update.edited
    if message is None:
        return None
    if message.migrate_to_chat_id:
        log.warning(
            "Telegram's group %d became the supergroup %d. Put the new id wherever the config "
            "names the old one.",
            *(message.chat.id, message.migrate_to_chat_id),
        )
    text, attachments = _text(message), _attachments(message)
    if not text and not attachments:
        return None
    chat, bot_id = message.chat, str(bot.id)
    named = _addressing(text, bot) if "@" in text else Addressing(text)
    linked = {entity.user.id for entity in message.entities if entity.user}
    reply_to = _reply_target(message)
    answers_us = bool(reply_to and reply_to.sender and reply_to.sender.id == bot_id)
    return InboundMessage(
        channel="telegram",
        account=account,
        bot_id=bot_id,
        conversation=str(chat.id),
        chat_type=_CHAT_TYPES.get(chat.type, "group"),
        subject=chat.title,
        thread=_topic(message),
        thread_kind="topic",
        id=str(message.message_id),
        sender=_sender(message.author or chat),
        sent_at=message.date * SECOND,
        text=named.text,
        body_for_commands=named.without_us,
        mentioned=(named.us or answers_us or bot.id in linked) and not named.commands_another_bot,
        mentions_others=named.others or bool(linked - {bot.id}),
        from_self=message.author is not None and message.author.id == bot.id,
        edited=update.new is None,
        attachments=attachments,
        album=message.media_group_id,
        reply_to=reply_to,
        forwarded=_origin(message.forward_origin) if message.forward_origin else None,
    )


def _addressing(text: str, bot: Party) -> Addressing:
    def is_ours(handle: re.Match[str]) -> bool:
        return handle["name"].lower() == (bot.username or "").lower()

    handles = list(_HANDLE.finditer(text))
    others = [handle for handle in handles if not is_ours(handle)]
    if any(handle["command"] and handle.start() == 0 for handle in others):
        return Addressing(text, others=True, commands_another_bot=True)
    if len(others) == len(handles):
        return Addressing(text, others=bool(others))
    text = _HANDLE.sub(lambda found: (is_ours(found) and found["command"]) or found[0], text)
    bare = _HANDLE.sub(lambda found: "" if is_ours(found) else found[0], text)
    return Addressing(text, us=True, others=bool(others), without_us=bare.strip())


def _topic(message: TelegramMessage) -> str | None:
    if message.direct_messages_topic:
        return f"{DIRECT_TOPIC}{message.direct_messages_topic.topic_id}"
    # Outside a topic `message_thread_id` names a chain of replies, which a send cannot target.
    if message.is_topic_message and message.message_thread_id:
        return str(message.message_thread_id)
    return GENERAL_TOPIC if message.chat.is_forum else None


def _sender(party: Party) -> Sender:
    name = party.title or _full_name(party.first_name, party.last_name)
    return Sender(id=str(party.id), name=name, username=party.username, is_bot=party.is_bot)


def _full_name(first: str | None, last: str | None) -> str | None:
    return f"{first} {last}" if last else first


def _reply_target(message: TelegramMessage) -> Quote | None:
    quoted = message.quote.text if message.quote else ""
    if message.external_reply:
        return _origin(message.external_reply.origin, quoted)
    target = message.reply_to_message
    # Every message in a topic "replies" to the notice that opened it.
    if target is None or target.forum_topic_created is not None:
        return None
    files = "".join(described("File", file.name, file.mime) for file in _attachments(target))
    return Quote(
        text=quoted or _text(target) or files,
        id=str(target.message_id),
        sender=_sender(target.author or target.chat),
        sent_at=target.date * SECOND,
    )


def _origin(origin: Origin, text: str = "") -> Quote:
    hidden = origin.sender_user_name
    sender = _sender(origin.author) if origin.author else Sender(id="hidden", name=hidden)
    return Quote(text=text, sender=sender, sent_at=origin.date * SECOND)


def _text(message: TelegramMessage) -> str:
    if message.text:
        return _with_links(message) if message.entities else message.text
    if message.rich_message:
        return _rich_text(message.rich_message)
    return _description(message)


def _with_links(message: TelegramMessage) -> str:
    """The text with each link's hidden address written out, as Markdown."""
    links = [entity for entity in message.entities if entity.type == "text_link"]
    if not links:
        return message.text
    units = message.text.encode("utf-16-le", "surrogatepass")
    parts, done = [], 0
    for link in links:
        start, end = 2 * link.offset, 2 * (link.offset + link.length)
        before, label = (
            u.decode("utf-16-le", "replace") for u in (units[done:start], units[start:end])
        )
        parts.append(f"{before}[{label}]({link.url})")
        done = end
    return "".join(parts) + units[done:].decode("utf-16-le", "replace")


def _rich_text(node: object, between: str = "") -> str:
    """The words of a rich message, a line for each block."""
    if isinstance(node, list):
        return between.join(filter(None, (_rich_text(child, between) for child in node)))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    lines = [_rich_text(node.get(field)) for field in _RICH_TEXT_FIELDS]
    lines += [_rich_text(node.get(field), "\n") for field in _RICH_BLOCK_FIELDS]
    text = "\n".join(filter(None, lines))
    return f"[{text}]({node['url']})" if "url" in node else text


def _description(message: TelegramMessage) -> str:
    if sticker := message.sticker:
        return described("Sticker", sticker.emoji)
    if venue := message.venue:
        place = venue.location
        return described("Location", venue.title, venue.address, place.latitude, place.longitude)
    if location := message.location:
        return described("Location", location.latitude, location.longitude)
    if contact := message.contact:
        name = _full_name(contact.first_name, contact.last_name)
        return described("Contact", name, contact.phone_number)
    if dice := message.dice:
        return described("Dice", dice.emoji, dice.value)
    if listing := message.poll or message.checklist:
        heading = described("Poll" if message.poll else "Checklist", listing.heading)
        return "\n- ".join([heading, *(item.text for item in listing.items)])
    return described("Story") if message.story else ""


def _attachments(message: TelegramMessage) -> tuple[Attachment, ...]:
    sticker = message.sticker
    still = None if sticker is None or sticker.is_animated or sticker.is_video else sticker
    # An animation comes as a document too, so only the first that is set counts.
    candidates: tuple[tuple[TelegramFile | None, str], ...] = (
        (max(message.photo, key=lambda size: size.width, default=None), "image/jpeg"),
        (message.video, "video/mp4"),
        (message.voice, "audio/ogg"),
        (message.audio, "audio/mpeg"),
        (message.document, "application/octet-stream"),
        (still, "image/webp"),
    )
    for file, usual_mime in candidates:
        if file:
            mime = file.mime_type or usual_mime
            return (
                Attachment(ref=file.file_id, mime=mime, name=file.file_name, size=file.file_size),
            )
    return ()
