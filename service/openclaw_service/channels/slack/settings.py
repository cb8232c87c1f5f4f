"""The config keys of this platform."""

from openclaw_store.config.platforms import SlackSettings

__all__ = ["SlackSettings"]
