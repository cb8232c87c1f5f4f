"""Discord: messages come over the gateway, through discord.py, and go out over the REST API."""

from openclaw_service.channels.discord.channel import Discord
from openclaw_service.channels.discord.settings import DiscordSettings
from openclaw_service.channels.webhooks import Webhooks
from openclaw_store import Channel


def create(account_id: str, settings: DiscordSettings, webhooks: Webhooks) -> Channel:
    return Discord(account_id, settings)
