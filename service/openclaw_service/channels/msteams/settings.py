"""The config keys of this platform."""

from openclaw_store.config.platforms import TeamsSettings

__all__ = ["TeamsSettings"]
