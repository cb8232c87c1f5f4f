"""WhatsApp, through Meta's Cloud API: a signed webhook in, the Graph API out."""

from openclaw_service.channels.whatsapp.settings import WhatsAppSettings
from openclaw_store.config import Platform
from openclaw_store.outbound.markup import MarkerDialect

PLATFORM = Platform(
    "WhatsApp",
    WhatsAppSettings,
    f"{__name__}.channel:WhatsApp",
    case_sensitive_ids=True,
    tables="bullets",
    reply_to_mode="off",
)
DIALECT = MarkerDialect()
