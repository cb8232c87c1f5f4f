"""The config keys of this platform."""

from openclaw_store.config.platforms import DiscordSettings

__all__ = ["DiscordSettings"]
