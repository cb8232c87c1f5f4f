"""What a Telegram message holds: its text as Markdown, its files, and the rest in words."""

import re
from collections.abc import Iterator

from openclaw_service.channels.events import described, listed
from openclaw_service.channels.telegram.objects import (
    MessageEntity,
    TelegramContent,
    TelegramFile,
    TelegramMessage,
)
from openclaw_store import Attachment

_MARKS = {"bold": "**", "italic": "*", "strikethrough": "~~", "spoiler": "||", "code": "`"}
_QUOTES = ("blockquote", "expandable_blockquote")
_NAMED_KINDS = ("game", "invoice", "giveaway", "paid_media", "story")
_RICH_TEXT_FIELDS = ("text", "alternative_text", "expression", "summary", "caption")
_RICH_BLOCK_FIELDS = ("blocks", "items", "cells")


def text_of(message: TelegramMessage) -> str:
    if message.text:
        return _as_markdown(message.text, message.entities) if message.entities else message.text
    if message.rich_message:
        return _rich_text(message.rich_message)
    return description_of(message)


def _as_markdown(text: str, entities: tuple[MessageEntity, ...]) -> str:
    if text.startswith("/"):  # a command that was pasted keeps the style that it was copied in
        entities = tuple(entity for entity in entities if entity.type not in _MARKS)
    units = text.encode("utf-16-le", "surrogatepass")

    def between(start: int, end: int) -> str:
        return units[2 * start : 2 * end].decode("utf-16-le", "replace")

    def is_line_break(at: int) -> bool:
        return at in (0, len(units) // 2) or "\n" in between(at - 1, at + 1)

    def render(start: int, end: int) -> Iterator[str]:
        """Entities nest, so those that begin before `end` lie inside this span."""
        while waiting and (entity := waiting[-1]).offset < end:
            waiting.pop()
            first, last = max(start, entity.offset), min(end, entity.offset + entity.length)
            yield between(start, first)
            is_block = entity.type in (*_QUOTES, "pre")
            yield "\n" if is_block and not is_line_break(first) else ""
            yield _marked(entity, "".join(render(first, last)))
            yield "\n" if is_block and not is_line_break(last) else ""
            start = max(first, last)
        yield between(start, end)

    waiting = sorted(entities, key=lambda e: (e.offset, -e.length, e.type not in _QUOTES))[::-1]
    return "".join(render(0, len(units) // 2))


def _marked(entity: MessageEntity, text: str) -> str:
    if entity.type == "text_link":
        return f"[{text}]({entity.url})"
    if entity.type in _QUOTES:
        return re.sub(r"(?m)^(?!\Z)", "> ", text)
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    if entity.type == "pre":
        fence = "`" * max(3, longest_run + 1)
        return f"{fence}{entity.language}\n{text}\n{fence}"
    if entity.type == "code" and longest_run:
        fence = "`" * (longest_run + 1)
        return f"{fence} {text} {fence}"
    mark, words = _MARKS.get(entity.type, ""), text.strip()
    return text.replace(words, f"{mark}{words}{mark}", 1) if words else text


def _rich_text(node: object, between: str = "") -> str:
    """The words of a rich message, a line for each block."""
    if isinstance(node, list):
        return between.join(filter(None, (_rich_text(child, between) for child in node)))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    lines = [_rich_text(node.get(field)) for field in _RICH_TEXT_FIELDS]
    lines += [_rich_text(node.get(field), "\n") for field in _RICH_BLOCK_FIELDS]
    text = "\n".join(filter(None, lines))
    if "url" in node:
        return f"[{text}]({node['url']})"
    text = _marked(MessageEntity(type=str(node.get("type")), offset=0, length=0), text)
    return f"{node['label']} {text}" if "label" in node else text


def description_of(content: TelegramContent) -> str:
    if sticker := content.sticker:
        return described("Sticker", sticker.emoji)
    match content.model_extra:
        case {"venue": {"location": {"latitude": north, "longitude": east}} as venue}:
            return described("Location", venue.get("title"), venue.get("address"), north, east)
        case {"location": {"latitude": north, "longitude": east} as place}:
            return described("Live location" if "live_period" in place else "Location", north, east)
        case {"contact": {"first_name": first, "phone_number": phone} as card}:
            name = full_name(first, card.get("last_name"))
            return f"{described('Contact', name, phone)}\n{card.get('vcard', '')}".strip()
        case {"dice": {"emoji": emoji, "value": value}}:
            return described("Dice", emoji, value)
        case {"poll": {"options": [*options]} as poll}:
            about = map(poll.get, ("question", "description", "explanation"))
            return listed(described("Poll", *about), map(_option, options))
        case {"checklist": {"title": title, "tasks": [*tasks]}}:
            return listed(described("Checklist", title), map(_option, tasks))
    for kind in _NAMED_KINDS:
        if isinstance(item := getattr(content, kind, None), dict):
            name = kind.replace("_", " ").capitalize()
            return described(name, item.get("title"), item.get("description"))
    return ""


def _option(option: object) -> str:
    match option:
        case {"text": text, "voter_count": votes} if votes:
            return f"{text} (votes: {votes})"
        case {"text": text, **task}:
            return f"{text} (done)" if task.get("completion_date") else str(text)
    return ""


def full_name(first: str | None, last: str | None) -> str | None:
    return f"{first} {last}" if last else first


def attachments_of(content: TelegramContent) -> tuple[Attachment, ...]:
    still: TelegramFile | None = content.sticker
    if content.sticker and (content.sticker.is_animated or content.sticker.is_video):
        still = content.sticker.thumbnail
    # An animation comes as a document too, so only the first that is set counts.
    candidates: tuple[tuple[TelegramFile | None, str], ...] = (
        (max(content.photo, key=lambda size: size.width, default=None), "image/jpeg"),
        (content.video, "video/mp4"),
        (content.video_note, "video/mp4"),
        (content.voice, "audio/ogg"),
        (content.audio, "audio/mpeg"),
        (content.document, "application/octet-stream"),
        (still, "image/webp"),
    )
    for file, usual_mime in candidates:
        if file:
            attachment = Attachment(
                ref=file.file_id,
                mime=file.mime_type or usual_mime,
                name=file.file_name,
                size=file.file_size,
                voice=file is content.voice or file is content.video_note,
            )
            if usual_mime == "video/mp4" and file.thumbnail:  # all of it that a model can see
                return attachment, Attachment(ref=file.thumbnail.file_id, mime="image/jpeg")
            return (attachment,)
    return ()
