"""Turns a Bot Framework activity into an `InboundMessage`."""

import mimetypes
from typing import Any

from pydantic import AliasPath, AwareDatetime, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from openclaw_service.channels.conversions import millis
from openclaw_service.channels.html_text import as_markdown, has_meaningful_formatting, parse_html
from openclaw_store import Attachment, ChatType, InboundMessage, Quote, Sender

THREAD_MARK = ";messageid="

_CHAT_TYPES: dict[str | None, ChatType] = {"personal": "direct", "channel": "channel"}
_SHARED_FILE = "application/vnd.microsoft.teams.file.download.info"
_BOT_PREFIX = "28:"


class CamelCaseModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Account(CamelCaseModel):
    id: str
    name: str | None = None
    aad_object_id: str | None = None


class Conversation(CamelCaseModel):
    id: str
    name: str | None = None
    conversation_type: str | None = None
    is_group: bool | None = None


class QuotedReply(CamelCaseModel):
    message_id: str
    sender_id: str | None = None
    sender_name: str | None = None
    preview: str | None = None


class ActivityEntity(CamelCaseModel):
    text: str | None = None
    mentioned: Account | None = None
    quoted_reply: QuotedReply | None = None


class ActivityAttachment(CamelCaseModel):
    content_type: str
    content_url: str | None = None
    content: Any = None
    name: str | None = None


class Activity(CamelCaseModel):
    """A `message` or a `messageUpdate`."""

    type: str
    id: str
    timestamp: AwareDatetime | None = None
    author: Account = Field(alias="from")
    recipient: Account
    conversation: Conversation
    text: str | None = None
    entities: list[ActivityEntity] | None = None
    attachments: list[ActivityAttachment] | None = None
    choice: str | None = Field(None, validation_alias=AliasPath("value", "choice"))
    event_type: str | None = Field(None, validation_alias=AliasPath("channelData", "eventType"))
    team: str | None = Field(None, validation_alias=AliasPath("channelData", "team", "id"))


def translate(activity: Activity, account: str) -> InboundMessage | None:
    edited = activity.type == "messageUpdate"
    if edited and activity.event_type != "editMessage":
        return None
    bot_id, author, chat = activity.recipient.id, activity.author, activity.conversation
    entities = activity.entities or []
    source, forwarded = _formatted(activity)
    text, without_us = _texts(source, entities, bot_id)
    files = tuple(filter(None, map(_attachment, activity.attachments or [])))
    if not (text or files or forwarded or activity.choice):
        return None
    named = {entity.mentioned.id for entity in entities if entity.mentioned}
    quoted = next((entity.quoted_reply for entity in entities if entity.quoted_reply), None)
    answers_us = activity.choice is not None or (quoted is not None and quoted.sender_id == bot_id)
    conversation, _, thread = chat.id.partition(THREAD_MARK)
    is_direct = chat.conversation_type is None and not chat.is_group
    return InboundMessage(
        channel="msteams",
        account=account,
        bot_id=bot_id,
        team=activity.team,
        conversation=conversation,
        thread=thread or None,
        chat_type="direct" if is_direct else _CHAT_TYPES.get(chat.conversation_type, "group"),
        subject=chat.name,
        id=activity.id,
        sender=Sender(
            id=author.aad_object_id or author.id,
            name=author.name,
            is_bot=author.id.startswith(_BOT_PREFIX),
        ),
        sent_at=millis(activity.timestamp) if activity.timestamp else None,
        text=text,
        body_for_commands=without_us if bot_id in named else None,
        mentioned=bot_id in named or answers_us,
        mentions_others=bool(named - {bot_id}),
        from_self=author.id == bot_id,
        edited=edited,
        attachments=files,
        reply_to=_quote(quoted) if quoted else None,
        forwarded=forwarded,
        choice=activity.choice,
    )


def _formatted(activity: Activity) -> tuple[str, Quote | None]:
    """The text, and what it forwards. Links, code and forwards are only in its HTML copy."""
    copies = (
        each.content for each in activity.attachments or [] if each.content_type == "text/html"
    )
    if (html := parse_html(str(next(copies, "")))) is None:
        return activity.text or "", None
    for quoted in html.select('[itemtype$="/Reply"]'):
        quoted.extract()
    for emoji in html.select("emoji, img"):  # a picture is an attachment too
        emoji.replace_with(str(emoji.get("alt", "")) if "emoji" in str(emoji).lower() else "")
    if not has_meaningful_formatting(html):
        return activity.text or "", None
    for mention in html.select('[itemtype$="/Mention"]'):
        mention.replace_with(f"<at>{mention.get_text()}</at>")
    forwards = []
    for forward in html.select('[itemtype$="/Forward"]'):
        forward.name = "div"  # from `blockquote`
        forwards.append(as_markdown(forward.extract()))
    return as_markdown(html), Quote(text="\n".join(forwards)) if forwards else None


def _texts(text: str, entities: list[ActivityEntity], bot_id: str) -> tuple[str, str]:
    """The text with `@name` for each mention, and the same without the bot's."""
    without_us = text
    for entity in entities:
        if quoted := entity.quoted_reply:
            tag, name, kept = f'<quoted messageId="{quoted.message_id}"/>', "", ""
        elif entity.mentioned and entity.text:
            tag = entity.text
            name = "@" + tag.partition(">")[2].removesuffix("</at>")
            kept = "" if entity.mentioned.id == bot_id else name
        else:
            continue
        text, without_us = text.replace(tag, name), without_us.replace(tag, kept)
    return text.strip(), without_us.strip()


def _quote(quoted: QuotedReply) -> Quote:
    author = None
    if quoted.sender_id:
        author = Sender(id=quoted.sender_id.removeprefix("8:orgid:"), name=quoted.sender_name)
    return Quote(id=quoted.message_id, text=quoted.preview or "", sender=author)


def _attachment(enclosure: ActivityAttachment) -> Attachment | None:
    """None for a card, and for the copy of the text in HTML that comes with most messages."""
    url, mime = enclosure.content_url, enclosure.content_type
    if mime == _SHARED_FILE and isinstance(enclosure.content, dict):
        url = enclosure.content.get("downloadUrl")
        mime = mimetypes.guess_type(enclosure.name or "")[0] or "application/octet-stream"
    return Attachment(ref=url, mime=mime, name=enclosure.name) if url else None
