"""The config keys of this platform."""

from openclaw_store.config.platforms import MatrixSettings

__all__ = ["MatrixSettings"]
