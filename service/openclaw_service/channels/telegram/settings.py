"""The config keys of this platform."""

from openclaw_store.config.platforms import TelegramSettings

__all__ = ["TelegramSettings"]
