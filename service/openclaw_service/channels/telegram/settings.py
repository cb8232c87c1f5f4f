"""The keys of `channels.telegram`."""

from pathlib import Path
from typing import ClassVar

from pydantic import SecretStr

from openclaw_store.config import ProxyUrl, RootUrl, Url, UrlPath, WebhookSettings, setting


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
