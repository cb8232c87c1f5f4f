"""The config keys of this platform."""

from openclaw_store.config.platforms import IMessageSettings

__all__ = ["IMessageSettings"]
