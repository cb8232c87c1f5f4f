"""Turns a discord.py message into an `InboundMessage`."""

import re
from typing import Any, cast

import discord

from openclaw_service.channels.conversions import millis
from openclaw_service.channels.events import described, is_near_limit
from openclaw_store import Attachment, InboundMessage, Quote, Sender

TEXT_LIMIT = 2000

_SPOKEN = (discord.MessageType.default, discord.MessageType.reply)
_MENTION = re.compile(r"<@[!&]?(\d+)>")


def translate(
    message: discord.Message,
    *,
    account: str,
    bot_id: int,
    edited: bool,
    starter: discord.Message | None,
) -> InboundMessage | None:
    """None for a notice, such as a pin or a join."""
    text, files, forwarded = _text(message), _attachments(message), _forwarded(message)
    if message.type not in _SPOKEN or not (text or files or forwarded):
        return None
    guild = message.guild
    # Discord offers the bot's own role under the bot's name, and people pick either.
    ours = {bot_id, guild.self_role.id} if guild and guild.self_role else {bot_id}
    named = {int(number) for number in _MENTION.findall(message.content)}
    target = message.reference.resolved if message.reference else None
    answers_us = isinstance(target, discord.Message) and target.author.id == bot_id
    without_us = _MENTION.sub(lambda m: "" if int(m[1]) in ours else m[0], message.content)
    return InboundMessage(
        **_place(message, bot_id, account),
        id=str(message.id),
        sender=_sender(message.author),
        sent_at=millis(message.created_at),
        text=text,
        body_for_commands=without_us.strip() if named & ours else None,
        mentioned=bool(named & ours) or answers_us,
        mentions_others=bool(named - ours),
        edited=edited,
        may_continue=is_near_limit(message.content, TEXT_LIMIT),
        attachments=files,
        reply_to=_quote(target) if isinstance(target, discord.Message) else None,
        forwarded=forwarded,
        thread_starter=_quote(starter) if starter else None,
    )


def translate_interaction(
    interaction: discord.Interaction, *, account: str, bot_id: int
) -> InboundMessage | None:
    """A press of a button, or a command from the menu."""
    data: dict[str, Any] = dict(interaction.data or {})
    if interaction.type is discord.InteractionType.component:
        text = ""
    elif interaction.type is discord.InteractionType.application_command:
        words = (str(option.get("value", "")) for option in data.get("options", []))
        text = " ".join((f"/{data['name']}", *words))
    else:
        return None
    return InboundMessage(
        **_place(interaction, bot_id, account),
        id=f"interaction-{interaction.id}",
        sender=_sender(interaction.user),
        sent_at=millis(interaction.created_at),
        text=text,
        choice=data.get("custom_id"),
        mentioned=True,
    )


def _place(
    event: discord.Message | discord.Interaction, bot_id: int, account: str
) -> dict[str, Any]:
    chat, guild = cast(discord.abc.Snowflake, event.channel), event.guild
    return {
        "channel": "discord",
        "account": account,
        "bot_id": str(bot_id),
        "conversation": str(chat.parent_id if isinstance(chat, discord.Thread) else chat.id),
        "thread": str(chat.id) if isinstance(chat, discord.Thread) else None,
        "chat_type": "channel" if guild else "direct",
        "guild": str(guild.id) if guild else None,
        "subject": f"{guild.name} #{chat}" if guild else None,
    }


def _sender(author: discord.User | discord.Member) -> Sender:
    roles = author.roles if isinstance(author, discord.Member) else []
    return Sender(
        id=str(author.id),
        name=author.display_name,
        username=author.name,
        roles=tuple(str(role.id) for role in roles if not role.is_default()),
        is_bot=author.bot,
    )


def _text(message: discord.Message | discord.MessageSnapshot) -> str:
    parts = [message.clean_content if isinstance(message, discord.Message) else message.content]
    parts += [described("Sticker", sticker.name) for sticker in message.stickers]
    for embed in message.embeds:
        if embed.type == "rich" or not message.content:  # any other only previews a link
            fields = (f"{field.name}: {field.value}" for field in embed.fields)
            parts.append(described("Embed", embed.title, embed.description, *fields))
    if isinstance(message, discord.Message) and (poll := message.poll):
        parts.append(described("Poll", poll.question, *(answer.text for answer in poll.answers)))
    return "\n".join(filter(None, parts))


def _quote(message: discord.Message) -> Quote:
    return Quote(
        text="\n".join(filter(None, [_text(message), *map(_text, message.message_snapshots)])),
        attachments=_attachments(message),
        id=str(message.id),
        sender=_sender(message.author),
        sent_at=millis(message.created_at),
    )


def _forwarded(message: discord.Message) -> Quote | None:
    """Discord does not say who wrote the original."""
    for original in message.message_snapshots:
        return Quote(text=_text(original), sent_at=millis(original.created_at))
    return None


def _attachments(message: discord.Message) -> tuple[Attachment, ...]:
    forwarded = [file for original in message.message_snapshots for file in original.attachments]
    return tuple(
        Attachment(
            ref=f"{message.channel.id}/{message.id}/{file.id}",  # its URL is signed, and expires
            mime=(file.content_type or "application/octet-stream").partition(";")[0],
            name=file.filename,
            size=file.size,
            voice=file.is_voice_message(),
        )
        for file in (*message.attachments, *forwarded)
    )
