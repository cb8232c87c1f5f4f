"""The parts of the Bot API's objects that we read. Other fields are ignored."""

from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field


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
    can_read_all_group_messages: bool = True
    """Of the bot itself: its privacy mode is off."""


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
    thumbnail: "TelegramFile | None" = None


class Sticker(TelegramFile):
    emoji: str | None = None
    is_animated: bool = False
    is_video: bool = False


class Origin(BaseModel):
    """Who first wrote a forwarded message."""

    date: int
    author: Party | None = Field(
        None, validation_alias=AliasChoices("sender_user", "sender_chat", "chat")
    )
    sender_user_name: str | None = None


class TelegramContent(BaseModel):
    """A message's file. Contacts, polls and the like are in `model_extra`."""

    model_config = ConfigDict(extra="allow")

    photo: tuple[TelegramFile, ...] = ()
    video: TelegramFile | None = Field(None, validation_alias=AliasChoices("video", "animation"))
    video_note: TelegramFile | None = None
    audio: TelegramFile | None = None
    voice: TelegramFile | None = None
    document: TelegramFile | None = None
    sticker: Sticker | None = None


class ExternalReply(TelegramContent):
    """A message in another chat or topic. Of its text only the quoted part comes."""

    origin: Origin


class TelegramMessage(TelegramContent):
    message_id: int
    date: int
    chat: Party
    # Anonymous admins and channels write as `sender_chat`; their `from` is a placeholder bot.
    author: Party | None = Field(None, validation_alias=AliasChoices("sender_chat", "from"))
    message_thread_id: int | None = None
    is_topic_message: bool = False
    direct_topic: int | None = Field(
        None, validation_alias=AliasPath("direct_messages_topic", "topic_id")
    )
    """One person's chat with a channel."""
    media_group_id: str | None = None

    text: str = Field("", validation_alias=AliasChoices("text", "caption"))
    entities: tuple[MessageEntity, ...] = Field(
        (), validation_alias=AliasChoices("entities", "caption_entities")
    )
    rich_message: dict[str, Any] | None = None

    reply_to_message: "TelegramMessage | None" = None
    external_reply: ExternalReply | None = None
    reply_to_story: dict[str, Any] | None = None
    quoted: str = Field("", validation_alias=AliasPath("quote", "text"))
    forward_origin: Origin | None = None
    forum_topic_created: dict[str, Any] | None = None


class CallbackQuery(BaseModel):
    """A press of a button under `message`."""

    id: str
    author: Party = Field(validation_alias="from")
    message: TelegramMessage | None = None
    data: str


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
