"""iMessage, through the `imsg` program on a signed-in Mac."""

from openclaw_service.channels.imessage.channel import IMessage
from openclaw_service.channels.imessage.settings import IMessageSettings
from openclaw_service.channels.webhooks import Webhooks
from openclaw_store import Channel


def create(account_id: str, settings: IMessageSettings, webhooks: Webhooks) -> Channel:
    return IMessage(account_id, settings)
