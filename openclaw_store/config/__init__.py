"""Configuration: its shape, its loading, and the precedence between its keys."""

from openclaw_store.config.loading import LoadedConfig, load_config, parse_config
from openclaw_store.config.precedence import Policies
from openclaw_store.config.root import Config
from openclaw_store.config.section import normalize_agent_id

__all__ = [
    "Config",
    "LoadedConfig",
    "Policies",
    "load_config",
    "normalize_agent_id",
    "parse_config",
]
