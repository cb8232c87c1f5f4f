"""Microsoft Teams, through the Bot Framework's connector."""

from openclaw_service.channels.msteams.channel import Teams
from openclaw_service.channels.msteams.settings import TeamsSettings
from openclaw_service.channels.webhooks import Webhooks
from openclaw_store import Channel


def create(account_id: str, settings: TeamsSettings, webhooks: Webhooks) -> Channel:
    return Teams(account_id, settings, webhooks)
