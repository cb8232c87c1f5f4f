"""Configuration: its shape, its loading, and the precedence between its keys."""

from openclaw_store.config.loading import LoadedConfig, load_config, parse_config
from openclaw_store.config.policy import Rates, TranscriptionSpec
from openclaw_store.config.precedence import Policies
from openclaw_store.config.providers import BUILT_IN, DEMO_MODEL, Provider
from openclaw_store.config.root import Config
from openclaw_store.config.section import normalize_agent_id
from openclaw_store.config.tools import McpServer

__all__ = [
    "BUILT_IN",
    "DEMO_MODEL",
    "Config",
    "LoadedConfig",
    "McpServer",
    "Policies",
    "Provider",
    "Rates",
    "TranscriptionSpec",
    "load_config",
    "normalize_agent_id",
    "parse_config",
]
