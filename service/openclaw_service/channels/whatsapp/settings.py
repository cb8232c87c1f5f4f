"""The config keys of this platform."""

from openclaw_store.config.platforms import WhatsAppSettings

__all__ = ["WhatsAppSettings"]
