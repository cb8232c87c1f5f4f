"""Discord: messages come over the gateway, through discord.py, and go out over the REST API."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import SecretStr

from openclaw_service.channels.discord.dialect import DiscordDialect
from openclaw_store.config import (
    ChannelSettings,
    Name,
    PlatformFacts,
    ProxyUrl,
    RootUrl,
    SocketUrl,
    Space,
    setting,
)


class DiscordSettings(ChannelSettings):
    credential = "token"
    variables: ClassVar = {"token": "DISCORD_BOT_TOKEN", "api_root": "DISCORD_API_URL"}

    token: SecretStr | None = setting(None, "The bot's token.")
    application_id: Name | None = setting(None, "The application's id.")
    api_root: RootUrl = setting("https://discord.com/api/v10", "The REST API, with its version.")
    gateway_url: SocketUrl | None = setting(None, "The WebSocket address. Unset: Discord's.")
    proxy: ProxyUrl | None = setting(None, "An HTTP or SOCKS proxy.")
    guilds: dict[str, Space] = setting({}, "If any are listed, by id or `*`, only those are used.")

    @property
    def spaces(self) -> Mapping[str, Space]:
        return self.guilds


PLATFORM = PlatformFacts(
    "Discord",
    DiscordSettings,
    f"{__name__}.channel:Discord",
    library="discord",
    room_id=r"\d+",
    text_limit=2000,
    max_lines=17,
    reply_to_mode="off",
    coalesce_min_chars=1500,
    history_limit=20,
)
DIALECT = DiscordDialect()
