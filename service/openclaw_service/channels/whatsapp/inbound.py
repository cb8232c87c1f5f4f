"""Reads the Cloud API's webhook bodies: people's messages, and what became of ours."""

import re
from collections import defaultdict
from collections.abc import Iterator, MutableMapping

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field

from openclaw_service.channels.events import described, listed
from openclaw_service.channels.whatsapp.errors import ApiError
from openclaw_store import Attachment, InboundMessage, Quote, Sender
from openclaw_store.clock import SECOND

_NOT_ON_A_CARD = ("type", "wa_id", "origin", "vcard")
_PRESSED = AliasChoices(*(AliasPath("interactive", f"{of}_reply") for of in ("button", "list")))


class WhatsAppUser(BaseModel):
    wa_id: str | None = None
    user_id: str | None = None
    name: str | None = Field(None, validation_alias=AliasPath("profile", "name"))
    username: str | None = Field(None, validation_alias=AliasPath("profile", "username"))


class Batch(BaseModel):
    """One change's `value`. Its items are read one by one, so that a bad one spoils no other."""

    phone_number_id: str = Field(validation_alias=AliasPath("metadata", "phone_number_id"))
    number: str = Field("", validation_alias=AliasPath("metadata", "display_phone_number"))
    contacts: list[WhatsAppUser] = []
    messages: list[object] = []
    statuses: list[object] = []


class Change(BaseModel):
    field: str
    value: object = None


class NotificationEntry(BaseModel):
    changes: list[Change] = []


class Notification(BaseModel):
    entry: list[NotificationEntry]


class DeliveryReport(BaseModel):
    id: str
    status: str
    key: str | None = Field(None, validation_alias="biz_opaque_callback_data")
    errors: list[ApiError] = []


class WhatsAppFile(BaseModel):
    id: str
    mime_type: str = "application/octet-stream"
    filename: str | None = None
    caption: str = ""
    voice: bool = False


class Context(BaseModel):
    id: str | None = None
    author: str | None = Field(None, validation_alias="from")
    forwarded: bool = False
    frequently_forwarded: bool = False


class WhatsAppContent(BaseModel):
    """What is no file is in `model_extra`."""

    model_config = ConfigDict(extra="allow")

    type: str
    context: Context = Context()
    file: WhatsAppFile | None = Field(
        None, validation_alias=AliasChoices("image", "video", "audio", "document", "sticker")
    )
    pressed: dict[str, str] = Field({}, validation_alias=_PRESSED)


class Edit(BaseModel):
    original_message_id: str
    message: WhatsAppContent


class WhatsAppMessage(WhatsAppContent):
    id: str
    timestamp: int
    phone: str | None = Field(None, validation_alias="from")
    from_user_id: str | None = None
    group_id: str | None = None
    edit: Edit | None = None


def translate(
    raw: object, batch: Batch, account: str, people: MutableMapping[str, str]
) -> InboundMessage | None:
    """None for what is not a message to answer: a reaction, a deletion, a system notice."""
    message = WhatsAppMessage.model_validate(raw)
    content = message.edit.message if message.edit else message
    text, file, sender = _text(content), content.file, _sender(message, batch.contacts, people)
    if sender is None or not (text or file):
        return None
    number = re.sub(r"\D", "", batch.number)
    without_us, mentions = re.subn(rf"@\+?{number}\b", "", text) if number else (text, 0)
    context, pressed = content.context, content.pressed
    return InboundMessage(
        channel="whatsapp",
        account=account,
        bot_id=batch.phone_number_id,
        conversation=message.group_id or sender.id,
        chat_type="group" if message.group_id else "direct",
        id=message.edit.original_message_id if message.edit else message.id,
        edited=message.edit is not None,
        sender=sender,
        sent_at=message.timestamp * SECOND,
        text=text,
        body_for_commands=without_us.strip() if mentions else None,
        choice=pressed.get("id"),
        mentioned=bool(mentions or pressed) or context.author == number,
        mentions_others=bool(re.search(r"(?<!\w)@\+?\d{5}", without_us)),
        attachments=(_attachment(file),) if file else (),
        reply_to=_reply_target(context),
        forwarded=Quote() if context.forwarded or context.frequently_forwarded else None,
    )


def _sender(
    message: WhatsAppMessage, contacts: list[WhatsAppUser], people: MutableMapping[str, str]
) -> Sender | None:
    """By phone number, as allowlists have it, or by user id if the number is hidden.

    That can change between two messages, so `people` keeps the id that each was first known by.
    """
    phone = f"+{message.phone}" if message.phone else None
    if not (sender_id := phone or message.from_user_id):
        return None
    if message.from_user_id:
        sender_id = people.setdefault(f"person:{message.from_user_id}", sender_id)
    ids = {message.phone, message.from_user_id} - {None, ""}
    profile = next((c for c in contacts if ids & {c.wa_id, c.user_id}), WhatsAppUser())
    return Sender(id=sender_id, phone=phone, name=profile.name, username=profile.username)


def _reply_target(context: Context) -> Quote | None:
    """WhatsApp names the message that is answered, but leaves out its text."""
    if context.id is None:
        return None
    return Quote(id=context.id, sender=Sender(id=f"+{context.author}") if context.author else None)


def _attachment(file: WhatsAppFile) -> Attachment:
    mime = file.mime_type.partition(";")[0]
    return Attachment(ref=file.id, mime=mime, name=file.filename, voice=file.voice)


def _text(content: WhatsAppContent) -> str:
    if content.file:
        return described("Sticker") if content.type == "sticker" else content.file.caption
    match content.model_extra:
        case {"text": {"body": str(words)}} | {"button": {"text": str(words)}}:
            return words
        case {"location": dict(place)}:
            fields = "name", "address", "latitude", "longitude", "url"
            return described("Location", *map(place.get, fields))
        case {"order": {"product_items": [*items]} as order}:
            return listed(described("Order", order.get("text")), map(_order_line, items))
        case {"contacts": [*cards]}:
            return "\n".join(described("Contact", *_details(card)) for card in cards)
    if content.type == "unsupported":  # a poll, say: the person still expects an answer
        return described("A kind of message that WhatsApp does not pass on")
    return content.pressed.get("title", "")


def _order_line(item: object) -> str:
    fields = defaultdict(str, item if isinstance(item, dict) else {})
    return "{quantity} x {product_retailer_id} at {item_price} {currency}".format_map(fields)


def _details(card: object) -> Iterator[object]:
    """All that a contact's card says: numbers, addresses, employer and so on, the name first."""
    match card:
        case {"formatted_name": name}:
            yield name
        case dict():
            fields = sorted(card, key=lambda field: field != "name")
            yield from _details([card[field] for field in fields if field not in _NOT_ON_A_CARD])
        case list():
            for part in card:
                yield from _details(part)
        case _:
            yield card
