"""The parts of the Bot API's objects that we read. Other fields are ignored."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field


class Party(BaseModel):
    """A `User` or a `Chat`. Either can be the author of a message."""

    id: int
    type: str | None = None
    is_bot: bool = False
    is_forum: bool = False
    title: str | None = None
    first_name: str | None = None
    last_name: str | None = None
    username: str | None = None


class MessageEntity(BaseModel):
    """A span of the text, counted in UTF-16 units."""

    type: str
    offset: int
    length: int
    url: str | None = None
    language: str = ""
    user: Party | None = None


class TelegramFile(BaseModel):
    file_id: str
    file_name: str | None = None
    file_size: int | None = None
    mime_type: str | None = None
    width: int = 0


class Sticker(TelegramFile):
    emoji: str | None = None
    is_animated: bool = False
    is_video: bool = False
    thumbnail: TelegramFile | None = None


class TelegramLocation(BaseModel):
    latitude: float
    longitude: float
    live_period: int | None = None


class Venue(BaseModel):
    location: TelegramLocation
    title: str
    address: str


class TelegramContact(BaseModel):
    phone_number: str
    first_name: str
    last_name: str | None = None
    vcard: str = ""


class Dice(BaseModel):
    emoji: str
    value: int


class Passage(BaseModel):
    """A quoted part of a message, an option of a poll, or a task of a checklist."""

    text: str
    voter_count: int = 0
    completion_date: int = 0


class Listing(BaseModel):
    """A poll or a checklist."""

    heading: str = Field(validation_alias=AliasChoices("question", "title"))
    items: list[Passage] = Field(validation_alias=AliasChoices("options", "tasks"))
    description: str = ""
    explanation: str = ""


class Offer(BaseModel):
    """A game or an invoice."""

    title: str
    description: str = ""


class Origin(BaseModel):
    """Who first wrote a forwarded message."""

    date: int
    author: Party | None = Field(
        None, validation_alias=AliasChoices("sender_user", "sender_chat", "chat")
    )
    sender_user_name: str | None = None


class TelegramContent(BaseModel):
    """What a message can hold besides its text."""

    photo: tuple[TelegramFile, ...] = ()
    video: TelegramFile | None = Field(
        None, validation_alias=AliasChoices("video", "video_note", "animation", "live_photo")
    )
    audio: TelegramFile | None = None
    voice: TelegramFile | None = None
    document: TelegramFile | None = None
    sticker: Sticker | None = None
    location: TelegramLocation | None = None
    venue: Venue | None = None
    contact: TelegramContact | None = None
    dice: Dice | None = None
    poll: Listing | None = None
    checklist: Listing | None = None
    story: dict[str, Any] | None = None
    game: Offer | None = None
    invoice: Offer | None = None
    paid_media: dict[str, Any] | None = None


class ExternalReply(TelegramContent):
    """A message in another chat or topic. Of its text only the quoted part comes."""

    origin: Origin


class DirectTopic(BaseModel):
    """One person's chat with a channel."""

    topic_id: int


class TelegramMessage(TelegramContent):
    message_id: int
    date: int
    chat: Party
    # Anonymous admins and channels write as `sender_chat`; their `from` is a placeholder bot.
    author: Party | None = Field(None, validation_alias=AliasChoices("sender_chat", "from"))
    message_thread_id: int | None = None
    is_topic_message: bool = False
    direct_messages_topic: DirectTopic | None = None
    media_group_id: str | None = None

    text: str = Field("", validation_alias=AliasChoices("text", "caption"))
    entities: tuple[MessageEntity, ...] = Field(
        (), validation_alias=AliasChoices("entities", "caption_entities")
    )
    rich_message: dict[str, Any] | None = None

    reply_to_message: "TelegramMessage | None" = None
    external_reply: ExternalReply | None = None
    reply_to_story: dict[str, Any] | None = None
    quote: Passage | None = None
    forward_origin: Origin | None = None
    forum_topic_created: dict[str, Any] | None = None


class CallbackQuery(BaseModel):
    """A press of a button under `message`."""

    id: str
    author: Party = Field(validation_alias="from")
    message: TelegramMessage | None = None
    data: str | None = None


class Update(BaseModel):
    callback_query: CallbackQuery | None = None
    new: TelegramMessage | None = Field(
        None, validation_alias=AliasChoices("message", "channel_post")
    )
    edited: TelegramMessage | None = Field(
        None, validation_alias=AliasChoices("edited_message", "edited_channel_post")
    )


UPDATE_KINDS = (
    "message",
    "channel_post",
    "edited_message",
    "edited_channel_post",
    "callback_query",
)
