"""`Config`: the whole file."""

import re
from collections.abc import Iterator
from urllib.parse import parse_qsl

from pydantic import SecretStr

from openclaw_store.config.agents import Agents
from openclaw_store.config.channels import Channels
from openclaw_store.config.messages import Commands, Messages, Surface
from openclaw_store.config.operations import (
    DeliverySettings,
    Env,
    GatewaySettings,
    Logging,
    Retention,
)
from openclaw_store.config.providers import Models
from openclaw_store.config.section import Section, setting
from openclaw_store.config.sessions import Binding, SessionSettings
from openclaw_store.config.tools import GlobalTools, Mcp

_SECRET_NAME = re.compile(r"key|token|secret|pass|auth|cookie|credential|signature", re.IGNORECASE)
_OPAQUE_VALUE = re.compile(r"(?=\D*\d)[\w+=.-]{20,}")


class Config(Section):
    agents: Agents = setting({}, "The agents, and the defaults that they share.")
    bindings: tuple[Binding, ...] = setting((), "Which agent answers which chat.")
    models: Models = setting({}, "Model providers.")
    tools: GlobalTools = setting({}, "Which tools a run is offered.")
    mcp: Mcp = setting({}, "Tool servers.")
    channels: Channels = setting({}, "The platforms to connect.")
    messages: Messages = setting({}, "Debounce, queueing, prefixes and group behaviour.")
    session: SessionSettings = setting({}, "Who shares a session, and when it is reset.")
    commands: Commands = setting({}, "Who may use chat commands.")
    surfaces: dict[str, Surface] = setting({}, "The silence policy per channel.")
    gateway: GatewaySettings = setting({}, "The process and its HTTP API.")
    delivery: DeliverySettings = setting({}, "Retrying replies.")
    retention: Retention = setting({}, "How many days rows are kept. Unset: for ever.")
    logging: Logging = setting({}, "The log.")
    env: Env = setting({}, "Variables.")

    def secrets(self) -> list[str]:
        """Every configured value that must stay out of logs and rows."""
        return list(dict.fromkeys(filter(None, _secrets(self))))


def _secrets(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, str) and value.startswith("http"):
        query = parse_qsl(value.partition("?")[2])
        yield from (text for name, text in query if _SECRET_NAME.search(name))
    elif isinstance(value, Section):
        for name in value.model_fields_set:
            yield from _secrets(getattr(value, name))
    elif isinstance(value, tuple):
        for item in value:
            yield from _secrets(item)
    elif isinstance(value, dict):
        for name, item in value.items():
            if not isinstance(item, SecretStr):
                yield from _secrets(item)
                continue
            # Headers and variables also hold ordinary words, which a log must keep.
            text = item.get_secret_value()
            if _SECRET_NAME.search(name) or _OPAQUE_VALUE.fullmatch(text):
                yield text
                yield text.rpartition(" ")[2]  # the token alone, of "Bearer <token>"
