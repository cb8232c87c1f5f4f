"""Configuration: its shape, its loading, and the precedence between its keys."""

from openclaw_store.config.accounts import ChannelSettings, Space, WebhookSettings
from openclaw_store.config.loading import (
    CONFIG_FILE,
    CONFIG_VARIABLE,
    LoadedConfig,
    load_config,
    parse_config,
)
from openclaw_store.config.operations import UNSERVED_BINDS, Logging, Role, bind_address
from openclaw_store.config.platforms import BUILT_IN_PLATFORMS, PlatformFacts, platform
from openclaw_store.config.policy import NO_OVERRIDES, Rates, TranscriptionSpec
from openclaw_store.config.precedence import Policies
from openclaw_store.config.providers import APIS, BUILT_IN, DEMO_MODEL, Provider, is_local_url
from openclaw_store.config.root import Config
from openclaw_store.config.section import (
    Ids,
    Name,
    Port,
    ProxyUrl,
    RootUrl,
    Section,
    SocketUrl,
    Url,
    UrlPath,
    normalize_agent_id,
    setting,
)
from openclaw_store.config.tools import McpServer

__all__ = [
    "APIS",
    "BUILT_IN",
    "BUILT_IN_PLATFORMS",
    "CONFIG_FILE",
    "CONFIG_VARIABLE",
    "DEMO_MODEL",
    "NO_OVERRIDES",
    "UNSERVED_BINDS",
    "ChannelSettings",
    "Config",
    "Ids",
    "LoadedConfig",
    "Logging",
    "McpServer",
    "Name",
    "PlatformFacts",
    "Policies",
    "Port",
    "Provider",
    "ProxyUrl",
    "Rates",
    "Role",
    "RootUrl",
    "Section",
    "SocketUrl",
    "Space",
    "TranscriptionSpec",
    "Url",
    "UrlPath",
    "WebhookSettings",
    "bind_address",
    "is_local_url",
    "load_config",
    "normalize_agent_id",
    "parse_config",
    "platform",
    "setting",
]
