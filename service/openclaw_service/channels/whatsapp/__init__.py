"""WhatsApp, through Meta's Cloud API: a signed webhook in, the Graph API out."""

from openclaw_service.channels.webhooks import Webhooks
from openclaw_service.channels.whatsapp.channel import WhatsApp
from openclaw_service.channels.whatsapp.settings import WhatsAppSettings
from openclaw_store import Channel


def create(account_id: str, settings: WhatsAppSettings, webhooks: Webhooks) -> Channel:
    return WhatsApp(account_id, settings, webhooks)
