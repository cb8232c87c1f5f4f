"""Telegram's Bot API, by long polling or by webhook."""

from openclaw_service.channels.telegram.channel import Telegram
from openclaw_service.channels.telegram.settings import TelegramSettings
from openclaw_service.channels.webhooks import Webhooks
from openclaw_store import Channel


def create(account_id: str, settings: TelegramSettings, webhooks: Webhooks) -> Channel:
    return Telegram(account_id, settings, webhooks)
