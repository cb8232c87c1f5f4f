"""One package per chat platform. Each only translates."""

import shlex
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pkgutil import resolve_name

from openclaw_store import LOCAL, Channel, ConfigError
from openclaw_store.config import BUILT_IN_PLATFORMS, Config, platform


def build_channels(config: Config) -> list[Channel]:
    """A channel for each enabled account. Nothing connects until the gateway runs it."""
    channels: list[Channel] = []
    locale = config.messages.locale
    for name, account_id, settings in config.channels.enabled_accounts():
        facts = platform(name)
        if facts.channel:  # any other is the user's own, which their program supplies
            _require_extra(name, facts.library)
            in_locale = settings.model_copy(update={"locale": settings.locale or locale})
            channels.append(resolve_name(facts.channel)(account_id, in_locale))
    return channels


def unserved(config: Config, channels: Iterable[Channel]) -> list[str]:
    """A warning for each channel that the config switches on and `channels` lack."""
    wanted = {name for name, _, _ in config.channels.enabled_accounts()}
    return [
        f"channels.{name} is not connected: it is not built in ({', '.join(BUILT_IN_PLATFORMS)}), "
        "so it needs a package that ships it, or a channel of your own, from `serve --app`"
        for name in sorted(wanted - {LOCAL, *(channel.name for channel in channels)})
    ]


def _require_extra(name: str, library: str | None) -> None:
    if library and find_spec(library) is None:
        command = shlex.join([sys.executable, "-m", "pip", "install", f"openclaw-store[{name}]"])
        raise ConfigError(f"channels.{name} needs a library that is not installed. Run: {command}")
