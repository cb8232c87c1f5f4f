"""Telegram's Bot API, by long polling or by webhook."""

from pathlib import Path
from typing import ClassVar

from pydantic import SecretStr

from openclaw_service.channels.telegram.dialect import TelegramDialect
from openclaw_store.config import (
    PlatformFacts,
    ProxyUrl,
    RootUrl,
    Url,
    UrlPath,
    WebhookSettings,
    setting,
)


class TelegramSettings(WebhookSettings):
    credential = "bot_token"
    variables: ClassVar = {"bot_token": "TELEGRAM_BOT_TOKEN"}

    bot_token: SecretStr | None = setting(None, "The token from BotFather.")
    token_file: Path | None = setting(None, "A file that holds the token. Outranks `botToken`.")
    api_root: RootUrl = setting("https://api.telegram.org", "The Bot API, without `/bot<token>`.")
    proxy: ProxyUrl | None = setting(None, "An HTTP or SOCKS proxy.")
    link_preview: bool = setting(True, "Let Telegram preview the first link in a reply.")
    webhook_url: Url | None = setting(None, "The webhook's public address. Unset: long polling.")
    webhook_secret: SecretStr | None = setting(None, "Proves that a request is Telegram's.")
    webhook_path: UrlPath = setting("/telegram-webhook", "The path that the webhook listens on.")


PLATFORM = PlatformFacts(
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
