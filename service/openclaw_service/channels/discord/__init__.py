"""Discord: messages come over the gateway, through discord.py, and go out over the REST API."""

from openclaw_service.channels.discord.dialect import DiscordDialect
from openclaw_service.channels.discord.settings import DiscordSettings
from openclaw_store.config import Platform

PLATFORM = Platform(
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
