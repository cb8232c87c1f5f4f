"""Telegram's Bot API, by long polling or by webhook."""

from openclaw_service.channels.telegram.dialect import TelegramDialect
from openclaw_service.channels.telegram.settings import TelegramSettings
from openclaw_store.config import Platform

PLATFORM = Platform(
    "Telegram",
    TelegramSettings,
    f"{__name__}.channel:Telegram",
    short_name="tg",
    sender_id=r"-?\d+",
    room_id=r"-?\d+",
    shortest_paste_part=2000,
    reply_to_mode="off",
    preview="partial",
)
DIALECT = TelegramDialect()
