"""iMessage, through the `imsg` program on a signed-in Mac."""

from openclaw_service.channels.imessage.settings import IMessageSettings
from openclaw_store.config import Platform

PLATFORM = Platform(
    "iMessage", IMessageSettings, f"{__name__}.channel:IMessage", debounces_groups=False
)
