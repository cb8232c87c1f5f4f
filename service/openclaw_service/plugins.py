"""`serve --app module:factory`: a developer's own channels, model, tools and agent."""

import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

from openclaw_store.agent.model import Model
from openclaw_store.agent.protocol import Agent
from openclaw_store.agent.tool import Tool, Toolbox
from openclaw_store.channel import Channel
from openclaw_store.config import Config
from openclaw_store.errors import ConfigError


class Parts(TypedDict, total=False):
    """What a factory returns. Channels and tools join the configured ones; the rest replace."""

    channels: Sequence[Channel]
    tools: Sequence[Tool | Toolbox | Callable[..., Any]]
    model: Model
    agent: Agent | Mapping[str, Agent]


def load_parts(name: str, config: Config) -> Parts:
    """Call the factory with the config. Its module may be in the working directory."""
    sys.path.append(str(Path.cwd()))
    try:
        parts = pkgutil.resolve_name(name)(config)
    except Exception as error:
        raise ConfigError(
            f"--app {name} failed: {type(error).__name__}: {error}. "
            "It should name a function, as module:function, that takes the config."
        ) from error
    if not isinstance(parts, dict) or not parts.keys() <= Parts.__optional_keys__:
        keys = ", ".join(sorted(Parts.__optional_keys__))
        raise ConfigError(f"--app {name} should return a dict with any of these keys: {keys}.")
    return cast(Parts, parts)
